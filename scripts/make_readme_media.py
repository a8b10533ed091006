"""Makes docs/media/: two figures, a GIF and screenshots of the pages, from built-in players.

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
from phantom_gym.reports.charts import horizon_charts, ladder_charts
from phantom_gym.reports.gifs import write_gif
from phantom_gym.reports.players import players_of
from phantom_gym.reports.plots import write_charts
from phantom_gym.runs.run import Run

PLAYERS = ["reference", "forgetful", "random"]
SCENARIOS = ["delayed_recall_keys_8x8", "fog_labyrinth_10x10", "frozen-lake", "concentration"]
WIDTH = 1200
NOTE_WRITERS = {
    "notes:plain": "A program with plain notes",
    "notes:compact": "A program with compact notes",
    "notes:dense": "A program with notes in base 94",
}
MEMORIES = {
    "window:8": "The last 8 reports",
    "summary:8000": "A flawless summary",
    "search:5": "Keyword search, 5 lines",
    "full": "The full history",
}


def make_levels(bench: Run, path: Path) -> None:
    players = players_of([bench])
    for player in players:
        player.label = NOTE_WRITERS[player.name]
    note = (
        "Three flawless built-in programs, not models, each with 200 bytes of notes.\n"
        "A larger dot is more games. Lines are fits, and a bar is the 95% interval of a level."
    )
    write_charts(list(ladder_charts(players)), note, path)


def make_horizon(horizon: Run, path: Path) -> None:
    players = players_of([horizon])
    for player in players:
        player.label = MEMORIES[player.memory]
    note = (
        "Four memories, read by the built-in program exact, not by a model. Whiskers are 95% "
        "intervals."
    )
    write_charts(list(horizon_charts(players)), note, path)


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


def shoot(page: Page, url: str, down_to: str, path: Path) -> None:
    """The page from its top to the end of an element."""
    page.goto(url)
    page.wait_for_selector("body[aria-busy=false]")
    page.locator(".version").evaluate("label => label.remove()")  # It would date the picture.
    box = page.locator(down_to).bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 14}
    page.screenshot(path=path, clip=clip, full_page=True)


def latest_lapse(bench: Run) -> int:
    """The number of the episode of `dark-lake` that a lapse ended latest, at a middle level."""
    lost = [
        (sum(episode.verdict_counts), number)
        for number, episode in enumerate(bench.digests())
        if episode.game == "dark-lake" and episode.status == "lost" and episode.level in (5, 6)
    ]
    return max(lost)[1]


def make_screenshots(played: Run, bench: Run, media: Path) -> None:
    command = [sys.executable, "-m", "phantom_gym", "view", bench.folder, "--port", "0"]
    with (
        sync_playwright() as playwright,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer,
    ):
        try:
            chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=chromium)
            page = browser.new_page(viewport={"width": WIDTH, "height": 800})
            page.set_default_timeout(120_000)
            shoot(page, (played.folder / "report.html").as_uri(), "#heat", media / "report.png")
            url = f"{viewer.stdout.readline().split()[-1]}/?run={bench.name}"
            shoot(page, url, "#scorecard", media / "scorecard.png")
            page.goto("about:blank")
            shoot(page, f"{url}#episode-{latest_lapse(bench)}", ".boards", media / "viewer.png")
        finally:
            viewer.terminate()


if __name__ == "__main__":
    media = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "media")
    media.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        played = phantom_gym.evaluate(
            PLAYERS, SCENARIOS, 20, out=scratch, run_id="built-in-players"
        )
        make_gif(played, media / "players.gif")
        bench = phantom_gym.bench(out=scratch, run_id="bench-of-built-in-players")
        make_screenshots(played, bench, media)
        make_levels(phantom_gym.bench(list(NOTE_WRITERS), out=scratch), media / "levels.png")
        make_horizon(phantom_gym.horizon(out=scratch), media / "horizon.png")
    print(f"Wrote the pictures in {media}")
