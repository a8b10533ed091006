"""The real `phantom-gym play` on a free loopback port, and a person at its page."""

import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode

import phantom_gym

_MODES = {"reveal_cell": "Reveal", "flag_cell": "Flag Hazard", "move_viewport": "Move Viewport"}
_ARROWS = {"U": "ArrowUp", "D": "ArrowDown", "L": "ArrowLeft", "R": "ArrowRight"}


@contextmanager
def playing(folder, *flags, launcher=("-m", "phantom_gym", "play"), **settings):
    """Gives the process, with `.url`. Its port is open before it prints that."""
    command = [sys.executable, *launcher, "--port", "0", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=folder, **settings
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Play at http://127.0.0.1:"), f"It did not start: {line!r}"
            process.url = line.split()[-1]
            yield process
        finally:
            process.terminate()


def reference_steps(scenario, seed, **options):
    episode = phantom_gym.make(scenario, seed, **options)
    phantom_gym.play(episode, phantom_gym.player("reference"))
    return episode.steps


class Person:
    """Uses the page as a person can: by clicks and keys."""

    def __init__(self, page, url):
        self.page, self.url = page, url

    def visit(self, scenario, seed, **more):
        self.page.goto(f"{self.url}/?{urlencode({'scenario': scenario, 'seed': seed, **more})}")
        return self.settled()

    def start(self, scenario, seed, **more):
        self.visit(scenario, seed, **more).page.press("#start", "Enter")
        return self.settled()

    def settled(self):
        self.page.wait_for_selector("body[aria-busy=false]")
        return self

    def cell(self, row, col):
        return self.page.locator(f"[data-cell='{row},{col}']")

    def label(self, row, col):
        return self.settled().cell(row, col).get_attribute("aria-label").partition(": ")[2]

    def press(self, name, within="main"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def text(self, selector):
        return self.settled().page.inner_text(selector)

    def status(self, name):
        return self.text(f"#status div:has(dt:text-is('{name}')) dd")

    def give_up(self):
        self.press("Give up")
        self.press("Give up", "dialog")
        self.settled()

    def follow(self, scenario, seed, moves=None, **options):
        """Makes the reference player's moves, with flags in place of a list of positions."""
        # `force` still clicks with the mouse. It only skips waiting for the cell to stand still.
        episode, mode = phantom_gym.make(scenario, seed, **options), "Reveal"
        for tool, arguments, *_ in reference_steps(scenario, seed, **options)[:moves]:
            if tool == "move":
                way = arguments["direction"].title()
                self.page.keyboard.press("w" if way == "Wait" else f"Arrow{way}")
            elif tool == "walk":
                for key in [*map(_ARROWS.get, arguments["moves"]), "Enter"]:
                    self.page.keyboard.press(key)
                self.settled()
            elif tool == "reveal":
                for place in arguments["cells"]:
                    self.cell(*place).click(force=True)
                self.press("Reveal")
                self.settled()
            elif tool == "state_odds":
                fields = self.page.locator("#fields input").all()
                for field, chance in zip(fields, arguments["odds"], strict=True):
                    field.fill(str(chance))
                self.press("State odds")
            elif tool == "next":
                self.press("Next report")
                self.settled()
            elif tool == "answer":
                for bay in arguments["bays"]:
                    self.page.get_by_role("button", name=re.compile(f"bay {bay}$")).click()
                self.press("Answer")
                self.settled()
            elif tool == "submit_solution":
                for place in episode.board["hazards"]:
                    self.cell(*place).click(button="right", force=True)
                self.press("Submit Solution")
            elif tool == "get_status":
                self.press("Wait")
            else:
                if _MODES.get(tool, mode) != mode:
                    self.press(mode := _MODES[tool])
                self.cell(arguments["row"], arguments["col"]).click(force=True)
        self.settled()
