"""Makes docs/media/: a GIF and a screenshot of the report, played by the built-in players.

It needs Playwright, and Chromium on PATH or named by CHROMIUM.
"""

import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import phantom_gym
from phantom_gym.reports.animation import write_gif
from phantom_gym.reports.report import write_report
from phantom_gym.runs.run import Run

PLAYERS = ["reference", "forgetful", "random"]
SCENARIOS = ["delayed_recall_keys_8x8", "fog_labyrinth_10x10", "frozen-lake", "concentration"]


def make_gif(run: Run, path: Path) -> None:
    """The board on which forgetting costs a game soonest."""
    lost = [
        episode
        for episode in run.digests()
        if (episode.player, episode.scenario, episode.status) == ("forgetful", SCENARIOS[0], "lost")
    ]
    board = min(lost, key=lambda episode: sum(episode.verdict_counts)).board
    records = run.episodes(lambda episode: episode.board == board and episode.player != "random")
    labelled = [record | {"player": f"{record['player']} (built-in player)"} for record in records]
    write_gif(labelled, path, duration=700)


def make_screenshot(run: Run, path: Path) -> None:
    """The leaderboard, the heat map, and a replay at the turn that lost `forgetful` a game."""
    run.name = "Built-in players, not models"
    write_report([run], run.folder / "report.html")
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto((run.folder / "report.html").as_uri())
        link = page.locator("#heat tr", has_text=SCENARIOS[0]).locator("a").nth(1)
        link.click()
        page.wait_for_selector(f"#viewer[data-episode={link.get_attribute('href')[1:]}]")
        page.add_style_tag(content="#mistakes { display: none }")
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
        browser.close()
    picture.convert("RGB").save(path, optimize=True)


if __name__ == "__main__":
    media = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "media")
    media.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        played = phantom_gym.evaluate(PLAYERS, SCENARIOS, n=20, out=scratch)
        make_gif(played, media / "players.gif")
        make_screenshot(played, media / "report.png")
    print(f"Wrote players.gif and report.png in {media}")
