"""What the page is sent. Until a game is over, it is all made from the view and the last result."""

import itertools
from collections.abc import Sequence
from typing import Any

from phantom_gym.browser.play.levels import at_level, levels, own_level
from phantom_gym.browser.play.tab_game import TabGame
from phantom_gym.browser.play.tabs import Tabs
from phantom_gym.core.controls import Controls, Mode
from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.drawing.svg import to_svg
from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import Record
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import COLOURS
from phantom_gym.evaluation.plan import Setup
from phantom_gym.judging.replay import replay
from phantom_gym.reports.marks import marked
from phantom_gym.reports.transcript import call_text

Json = dict[str, Any]


def catalogue(tabs: Tabs) -> Json:
    fields = ("id", "title", "family", "description")
    return {
        "scenarios": [
            {name: getattr(setup.scenario, name) for name in fields}
            | {"next_seed": tabs.book.next_seed(setup.label)}
            | _levels(setup, tabs)
            for setup in tabs.setups.values()
        ],
        "run": tabs.book.folder and str(tabs.book.folder),
    }


def _levels(setup: Setup, tabs: Tabs) -> Json:
    """For a ladder: the level that it starts at, and each level's next seed."""
    if (own := own_level(setup)) is None:
        return {}
    seeds = {level: tabs.book.next_seed(at_level(setup, level).label) for level in levels(setup)}
    return {"level": own, "levels": seeds}


def screen(tab_game: TabGame) -> Json:
    episode = tab_game.episode
    view, steps = episode.view(), episode.steps
    own = episode.game.controls(view)
    controls = own or Controls()
    legend, is_ladder = controls.legend, episode.game.is_ladder
    return {
        "picture": _picture(view.drawing()),
        "text": view.text,
        "briefing": episode.briefing,
        "tools": [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            for tool in episode.tools
        ],
        "plain": own is None,
        "cells": controls.cells or view.data["cells"],
        "modes": [_mode(mode, steps) for mode in controls.modes],
        "buttons": [b._asdict() | {"action": b.action._asdict()} for b in controls.buttons],
        "composer": controls.composer and controls.composer._asdict(),
        "status": list(controls.status.items()),
        "remarks": list(controls.remarks),
        "legend": {
            "marks": list(legend.marks.items()),
            "sheet": legend.sheet and _picture(legend.sheet),
            "notes": list(legend.notes.items()),
        },
        "follow": controls.follow,
        "told": _told(controls, steps[-1]) if steps else None,
        # On a ladder, only the notepad may carry anything from one view to the next.
        "notepad": _notepad(tab_game) if is_ladder else None,
        "fleeting": [] if is_ladder else list(controls.fleeting),
        "history": None if is_ladder else _history(steps),
        "standing": tab_game.standing,
        "fault": tab_game.fault,
        "ending": tab_game.record and _ending(tab_game, tab_game.record),
    }


def review(tab_game: TabGame, number: int) -> Json:
    """The board before a move of a finished game, as it looked and as it was."""
    if tab_game.record is None:
        raise UsageError("Moves can be reviewed once the game is over.")
    count = len(tab_game.episode.steps)
    if number >= count:
        raise UsageError(f"The game has {count} moves, numbered from 0.")
    seen, truth = marked(next(itertools.islice(replay(tab_game.record), number, None)))
    return {"seen": _picture(seen), "truth": _picture(truth)}


def _notepad(tab_game: TabGame) -> Json | None:
    memory = tab_game.memory
    if (kept := memory.kept_notes(tab_game.notes)) is None:
        return None
    was_cut = len(kept) < len(tab_game.notes)
    return {"text": kept, "size": memory.size, "unit": memory.unit, "was_cut": was_cut}


def _history(steps: Sequence[Step]) -> list[Json]:
    """Calls only. Their results would bring back what the player is meant to remember."""
    return [{"call": call_text(step._asdict()), "ok": step.ok} for step in steps]


def _picture(drawing: Drawing) -> Json:
    size = {"width": drawing.width, "height": drawing.height}
    return {"svg": to_svg(drawing), **size, "grid": drawing.grid._asdict()}


def _mode(mode: Mode, steps: Sequence[Step]) -> Json:
    played = [Action(step.tool, step.arguments) for step in reversed(steps) if step.ok]
    clicks = {
        f"{row},{col}": _in_turn(actions, played)._asdict()
        for (row, col), actions in mode.clicks.items()
    }
    return mode._asdict() | {"clicks": clicks}


def _in_turn(actions: Sequence[Action], newest_first: Sequence[Action]) -> Action:
    """The call after the one of them that was played last."""
    if len(actions) == 1:
        return actions[0]
    last = next((actions.index(action) for action in newest_first if action in actions), -1)
    return actions[(last + 1) % len(actions)]


def _told(controls: Controls, step: Step) -> Json:
    text, picture = controls.tell(step)
    return {"text": text, "ok": step.ok, "picture": picture and _picture(picture)}


def _ending(tab_game: TabGame, record: Record) -> Json:
    game, metrics = tab_game.episode.game, record["metrics"]
    return {
        "status": record["status"],
        "score": record["score"],
        "reward": record["reward"],
        "colours": COLOURS,
        "components": [[name, metrics[name]] for name in game.reward_parts],
        "metrics": [item for item in metrics.items() if item[0] not in game.reward_parts],
        "truth": _picture(game.truth(tab_game.episode.state).drawing()),
        "moves": [
            {"verdict": call["verdict"], "regret": call["regret"], "reason": call["reason"]}
            | {"call": call_text(call), "better": call_text(call["better"])}
            for turn in record["turns"]
            for call in turn["calls"]
        ],
    }
