"""Makes docs/media/play.png: the play page, part of the way through a game of Phantom Grid.

It needs Playwright, and Chromium on PATH or named by CHROMIUM.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import phantom_gym

SCENARIO, SEED, REVEALS = "decoy_minefield_8x10", 0, 14


def play_opening(page: Page) -> None:
    """The reference player's first reveals, and flags on a few hazards beside them."""
    episode = phantom_gym.make(SCENARIO, SEED)
    phantom_gym.play(episode, phantom_gym.player("reference"))
    opened = [(step.arguments["row"], step.arguments["col"]) for step in episode.steps[:REVEALS]]
    page.click("#start")
    for row, col in episode.board["hazards"]:
        if sum(abs(row - r) <= 1 and abs(col - c) <= 1 for r, c in opened) >= 2:
            page.click(f"[data-cell='{row},{col}']", button="right")
    for row, col in opened:
        page.click(f"[data-cell='{row},{col}']")
    page.wait_for_selector("body[aria-busy=false]")


def photograph(url: str, path: Path) -> None:
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1366, "height": 1030}
        )
        page.goto(f"{url}/?scenario={SCENARIO}&seed={SEED}")
        play_opening(page)
        page.mouse.move(0, 0)
        page.screenshot(path=path)


if __name__ == "__main__":
    media = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "media")
    command = [sys.executable, "-m", "phantom_gym", "play", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            photograph(server.stdout.readline().split()[-1], media / "play.png")
        finally:
            server.terminate()
    print(f"Wrote {media / 'play.png'}")
