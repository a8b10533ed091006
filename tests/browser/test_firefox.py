"""Every page opens in Firefox, and one move is played.

It needs firefox and geckodriver on PATH. conda-forge has both.
"""

import shutil
from pathlib import Path

import pytest

from phantom_gym.reports.report import write_report
from tests.support.play import playing
from tests.support.runs import LAKE, stored
from tests.support.server import running_server
from tests.support.viewing import messy_pairs, viewing

pytestmark = pytest.mark.slow

OFFLINE = {
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # The pages are opened by their address, so no name is needed.
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector, text=""):
        """Waits for an element that has this text."""
        from selenium.common import StaleElementReferenceException
        from selenium.webdriver.support.wait import WebDriverWait

        def found(driver):
            elements = driver.find_elements("css selector", selector)
            return next((e for e in elements if e.is_displayed() and text in e.text), None)

        wait = WebDriverWait(self.driver, 60, 0.1, [StaleElementReferenceException])
        return wait.until(found, f"no {selector} with {text!r}")

    def step_through_the_first_cell(self):
        self.find("#heat .score").click()
        self.find("[data-part=verdict]", "lapse")
        assert self.find("[data-part=seen] svg").size["height"] > 200
        self.find("#toolbar button", "Back").click()
        self.find("#position", "Turn 5 of 6")
        self.find("[data-part=had]", "owl 2,1")


@pytest.fixture(scope="module")
def firefox():
    binary, geckodriver = shutil.which("firefox"), shutil.which("geckodriver")
    if not (binary and geckodriver):
        pytest.skip("Firefox or geckodriver is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        from selenium import webdriver

        options = webdriver.FirefoxOptions()
        conda = Path(binary).with_name("FirefoxApp") / "firefox"  # Its `firefox` is a launcher.
        options.binary_location = str(conda if conda.exists() else binary)
        options.add_argument("-headless")
        for name, value in OFFLINE.items():
            options.set_preference(name, value)
        with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
            yield Firefox(driver)


def test_the_report(firefox, tmp_path):
    write_report([stored(tmp_path / "run", [messy_pairs()])], tmp_path / "report.html")
    firefox.driver.get((tmp_path / "report.html").as_uri())
    firefox.step_through_the_first_cell()


def test_the_viewer(firefox, tmp_path):
    stored(tmp_path / "first", [messy_pairs()])
    with viewing(tmp_path) as url:
        firefox.driver.get(url)
        firefox.find("#runs a", "first").click()
        firefox.step_through_the_first_cell()


def test_a_move_in_browser_play(firefox, tmp_path):
    with playing(tmp_path) as server:
        firefox.driver.get(f"{server.url}/?scenario={LAKE}&seed=0")
        firefox.find("body[aria-busy=false] #start").click()
        before = firefox.find("body[aria-busy=false] [data-cell='0,1']").get_attribute("aria-label")
        firefox.find("#pad [data-key=ArrowRight]").click()
        firefox.find(f"[data-cell='0,1']:not([aria-label='{before}'])")


def test_a_call_in_the_playground(firefox):
    with running_server() as url:
        firefox.driver.get(f"{url}/web/")
        firefox.find("body[aria-busy=false] button", "Reset").click()
        firefox.find("body[aria-busy=false] button", "Step").click()
        firefox.find("#result", "directional_trap_8x8")
