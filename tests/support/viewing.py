"""Helpers for tests of the report and the viewer, which are the same page."""

import json
import subprocess
from contextlib import contextmanager

import pytest

import phantom_gym
from tests.support.browser import chromium, watch_errors
from tests.support.runs import start
from tests.support.scripted_server import tool_calls
from tests.support.showing import scripted

PAIRS = "shifting-pairs"
LONG_NOTES = "owl 2,1 " * 25 + "THE REST"
LONG_REPLY = "Let me think about the owl. " * 250


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def me(browser):
    """A reader at a new tab, which may not fail, nor load anything from elsewhere."""
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        errors, reader = watch_errors(page), Reader(page)
        page.on("request", lambda request: reader.requests.append(request.url))
        yield reader
        assert not errors
        assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in reader.requests)


@contextmanager
def viewing(folder, port=0):
    """The real command. Gives its URL."""
    with start("view", folder, "--port", port) as process:
        try:
            line = process.stdout.readline()
            assert "http://127.0.0.1:" in line, process.stderr.read()
            yield line.split()[-1]
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


def messy_pairs(player="script"):
    """Notes, an unreadable reply, changed notes, too many, none, and then a wrong flip."""
    episode = phantom_gym.make(PAIRS, level=3)
    phantom_gym.play(episode, phantom_gym.player("reference"))
    flips = [step.arguments for step in episode.steps]
    notes = ["owl 2,1 cat 0,0", "owl 2,1 fox 3,3 🦉", LONG_NOTES, None]
    replies = [
        tool_calls(("flip", json.dumps(flip | ({"notes": text} if text else {}))))
        for flip, text in zip(flips, notes, strict=False)
    ]
    replies[1]["content"] = LONG_REPLY
    return scripted(
        [replies[0], "hm", *replies[1:], tool_calls(("flip", flips[5]))],
        PAIRS,
        player=player,
        level=3,
    )


class Reader:
    """A person at the page."""

    def __init__(self, page):
        self.page, self.requests = page, []

    def settle(self):
        self.page.evaluate("new Promise((resolve) => setTimeout(resolve))")
        self.page.wait_for_selector("body[aria-busy=false], #runs[aria-busy=false]")

    def visit(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)
        self.settle()

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.settle()

    def press(self, key):
        self.page.keyboard.press(key)
        self.settle()
        return self.where()

    def where(self):
        return self.page.inner_text("#position"), self.text("verdict")

    def part(self, name):
        return self.page.locator(f"[data-part={name}]")

    def text(self, name):
        return self.part(name).first.inner_text()

    def rows(self, table):
        cells = "row => [...row.cells].map(cell => cell.textContent.trim().replace(/\\s+/g, ' '))"
        return self.page.eval_on_selector_all(f"{table} tbody tr", f"rows => rows.map({cells})")

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
