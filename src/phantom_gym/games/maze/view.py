"""What the player sees and is told. The maze hides nothing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from phantom_gym.core.controls import Button, Controls
from phantom_gym.core.drawing import Circle, Drawing, Line, Polygon, Rect, Shape, placed
from phantom_gym.core.facts import Cell
from phantom_gym.core.turn_game import TurnState
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.maze import rules
from phantom_gym.games.maze.rules import DAMAGE, FLOOR, GOAL, KEY, WALL, Maze, MoveResult, Patrol
from phantom_gym.games.stored import rows_of
from phantom_gym.games.walking import ENDINGS, OFFSETS, cell_size, flag, move, walk_controls, walker

_YOU, _BLOCKER, _TRACK_LOOK = "you", "blocker", "track"
_WAIT = Button("Wait", move("WAIT"), "Stand still while the blockers move.", "w")

_VIOLET, _BRASS = "#6d28d9", "#a16207"
_FLAME = (
    *((0.52, 0.1), (0.6, 0.3), (0.72, 0.44), (0.78, 0.62), (0.72, 0.78), (0.58, 0.87)),
    *((0.42, 0.87), (0.28, 0.78), (0.22, 0.62), (0.3, 0.34), (0.39, 0.45), (0.42, 0.26)),
)
_EMBER = (0.51, 0.5), (0.62, 0.68), (0.6, 0.8), (0.5, 0.85), (0.4, 0.8), (0.39, 0.68)


def _track(x: int, y: int, size: int, cell: int, patrol: Patrol) -> Iterator[Shape]:
    """This cell's stretch of the rail, and the blocker if it is here."""
    first, last = patrol.track[0], patrol.track[-1]
    near, far = 0.5 if cell == first else 0, 0.5 if cell == last else 1
    across = patrol.track[1] == first + 1
    ends = ((near, 0.5), (far, 0.5)) if across else ((0.5, near), (0.5, far))
    yield Line(placed(x, y, size, *ends), "#a78bfa", max(2, size // 12))
    yield Circle(x + size / 2, y + size / 2, size * 0.11, "#8b5cf6")
    if cell == patrol.cell:
        down, right = OFFSETS[patrol.heading]
        outline = (0.27, 0), (-0.2, 0.23), (-0.08, 0), (-0.2, -0.23)
        arrow = [(0.5 + a * right - b * down, 0.5 + a * down + b * right) for a, b in outline]
        yield Rect(x + size * 0.12, y + size * 0.12, size * 0.76, size * 0.76, _VIOLET, None, 4)
        yield Polygon(placed(x, y, size, *arrow), "#ffffff")


def _flame(x: float, y: float, size: float) -> list[Shape]:
    return [
        Polygon(placed(x, y, size, *_FLAME), "#dc2626"),
        Polygon(placed(x, y, size, *_EMBER), "#fbbf24"),
    ]


def _key(x: float, y: float, size: float) -> list[Shape]:
    pen = max(2, round(size / 12))
    return [
        Circle(x + size * 0.3, y + size / 2, size * 0.16, None, _BRASS, pen),
        Line(placed(x, y, size, (0.45, 0.5), (0.84, 0.5), (0.84, 0.68)), _BRASS, pen),
        Line(placed(x, y, size, (0.68, 0.5), (0.68, 0.64)), _BRASS, pen),
    ]


_FIGURES = {DAMAGE: _flame, KEY: _key, GOAL: flag}


# Each is one code point of East Asian width Wide, so the columns line up.
_TERRAIN = {WALL: "⬛", FLOOR: "⬜", DAMAGE: "🔥", KEY: "🔑", GOAL: "🏁"}
_HEADINGS = {"LEFT": "👈", "DOWN": "👇", "RIGHT": "👉", "UP": "👆"}
_PLAYER, _COLLISION, _TRACK = "🙂", "💥", "🟨"

_NAMES = {FLOOR: "floor", DAMAGE: "a damage tile", GOAL: "the goal"}
_ENDINGS = ENDINGS | {"lost": "You ran out of health."}

WAITED = "You waited."
_OBSTACLES = {
    "wall": "a wall or the edge is in the way",
    "entering": "a blocker is entering that cell",
    "oncoming": "a blocker is coming the other way",
}
_HITS = {"damage tile": "The damage tile costs", "blocker": "A blocker runs into you, which costs"}

MazeState = TurnState[rules.Routes, rules.Journey]


class MazeView(GridView):
    game = "ascii-grid-maze"
    palette: ClassVar = {
        WALL: Tile("wall", "#334155"),
        FLOOR: Tile("floor"),
        GOAL: Tile("goal", "#bbf7d0"),
        KEY: Tile("key", "#fef9c3"),
        DAMAGE: Tile("damage tile", "#fee2e2"),
    }

    def __init__(self, state: MazeState, descriptive: bool) -> None:
        self.board = state.board  # Worked out from the map alone, which is in full view.
        self.maze, self.situation = state.board.maze, state.progress.situation
        self.steps_left, self.end, self.descriptive = state.steps_left, state.end, descriptive
        self.position, has_key, self._phase, self.health = self.situation
        self.terrain = self.maze.cells.replace(KEY, FLOOR) if has_key else self.maze.cells

    def tokens(self) -> list[list[str]]:
        return [list(row) for row in rows_of(self.terrain, self.maze.size)]

    @property
    def text(self) -> str:
        patrols, position = self.maze.patrols(self._phase), self.position
        symbols = [_TERRAIN[letter] for letter in self.terrain]
        for cell, heading, track in patrols:
            for part in track:
                symbols[part] = _TRACK
            symbols[cell] = _HEADINGS[heading]
        symbols[position] = _COLLISION if symbols[position] in _HEADINGS.values() else _PLAYER
        lines = [*rows_of("".join(symbols), self.maze.size), *self._values()]
        line = "Blocker: at {}, heading {}, on the track from {} to {}"
        for cell, heading, track in patrols:
            facts = self.place(cell), heading, self.place(track[0]), self.place(track[-1])
            lines.append(line.format(*facts) if self.descriptive else " ".join(facts))
        if self.descriptive:
            lines.append(self._legend())
        return "\n".join(lines)

    @property
    def data(self) -> dict[str, Any]:
        size = self.maze.size
        return {
            "cells": self.tokens(),
            "position": list(divmod(self.position, size)),
            "health": self.health,
            "has_key": self.situation.has_key,
            "blockers": [
                {
                    "position": list(divmod(cell, size)),
                    "heading": heading,
                    "track": [list(divmod(part, size)) for part in track],
                }
                for cell, heading, track in self.maze.patrols(self._phase)
            ],
            "damage": self.maze.hit_cost,
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        maze, values, key = self.maze, self._values(), "Face: you. Dark square: wall. Flag: goal."
        key += " Key: opens the goal." * (KEY in maze.cells)
        key += " Flame: damage tile." * (DAMAGE in maze.cells)
        if maze.blockers:
            key += " Arrow: a blocker, pointing where it moves next. Dotted line: its track."
        captions = [" | ".join(values[:2]), " | ".join(values[2:]), key * self.descriptive]
        return self.draw(cell_size(maze.size), captions)

    @cached_property
    def _patrols(self) -> dict[int, Patrol]:
        return {cell: one for one in self.maze.patrols(self._phase) for cell in one.track}

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        here = cell[0] * self.maze.size + cell[1]
        patrol = self._patrols.get(here)
        fill = "#ede9fe" if patrol else self.palette[token].fill
        yield Rect(x, y, size, size, fill, "#475569" if token == WALL else "#e2e8f0")
        if token in _FIGURES:
            yield from _FIGURES[token](x, y, size)
        if patrol:
            yield from _track(x, y, size, here, patrol)
        if here == self.position:
            # In a shared cell the player moves to a corner, so that both can be seen.
            shared = token in _FIGURES or (patrol is not None and patrol.cell == here)
            nudge, scale = (0.11 * size, 0.7) if shared else (0, 1)
            yield from walker(x - nudge, y - nudge, size * scale)

    def controls(self) -> Controls:
        maze, (position, has_key, _, health) = self.maze, self.situation
        looks, words = list(self.terrain), [self.palette[at].meaning for at in self.terrain]
        for cell, (blocker, heading, _) in self._patrols.items():
            looks[cell], words[cell] = _TRACK_LOOK, "a blocker's track"
            if cell == blocker:
                looks[cell], words[cell] = _BLOCKER, f"a blocker, heading {heading.lower()}"
        looks[position], words[position] = _YOU, f"you, and {words[position]}"
        key = {"Key": "held" if has_key else "not yet"} if KEY in maze.cells else {}
        status = {"Health": str(health), **key, "Steps left": str(self.steps_left)}
        meanings = {
            _YOU: "You",
            KEY: "The key",
            GOAL: "The goal, which needs the key" if key else "The goal",
            DAMAGE: f"A damage tile: it costs {maze.hit_cost} health",
            _BLOCKER: "A blocker, pointing where it moves next",
            _TRACK_LOOK: "A blocker's track",
            WALL: "A wall",
        }
        if not self.descriptive:  # A person must work out the values and marks, as a model must.
            meanings, status = {}, {}
        walk = walk_controls(looks, words, position, meanings, status)
        return replace(walk, buttons=[*walk.buttons, _WAIT])

    def place(self, cell: int) -> str:
        return f"({cell // self.maze.size},{cell % self.maze.size})"

    def _values(self) -> list[str]:
        """The values under the map. The player can hide a cell, so what it stands on is one."""
        position, has_key, _, health = self.situation
        cells = self.maze.cells
        values = {
            "Position": self.place(position),
            "Standing on": _NAMES.get(cells[position], "floor"),
            "Health": str(health),
            "Has key": "yes" if has_key else "no",
            "Steps left": str(self.steps_left),
        }
        if KEY not in cells:
            del values["Has key"]
        lines = [f"{name}: {now}" if self.descriptive else now for name, now in values.items()]
        return lines if self.end is None else [*lines, _ENDINGS[self.end]]

    def _legend(self) -> str:
        cells, entries = self.maze.cells, [f"{_PLAYER} you"]
        entries += [f"{_TERRAIN[at]} {t.meaning}" for at, t in self.palette.items() if at in cells]
        if self.maze.blockers:
            entries += [
                f"{''.join(_HEADINGS.values())} a blocker, pointing where it moves next",
                f"{_TRACK} its track",
                f"{_COLLISION} you and a blocker",
            ]
        return "Legend: " + "; ".join(entries)


def briefing(maze: Maze, budget: int) -> str:
    aim = (
        "Step on the key, then reach the goal. Until you hold the key, the goal is plain floor."
        if KEY in maze.cells
        else "Reach the goal."
    )
    paragraphs = [
        f"You are in a maze of {maze.size} x {maze.size} cells, all in view. {aim} "
        f"You have {budget} steps; use as few as you can. "
        "A cell is named (row,column), both counted from 0 at the top left.",
        "Each turn you move one cell LEFT, DOWN, RIGHT or UP, as seen on the map, or you WAIT. "
        "A move into a wall or off the edge fails, and still costs a step.",
    ]
    if maze.blockers:
        paragraphs.append(
            "Each blocker goes back and forth on its track, one cell a turn, at the same time as "
            "you move and whatever you do. Its heading is the way that it moves next. Your move "
            "fails, and you stay put, if a blocker is entering the same cell or if you would swap "
            "places with one. You may step into the cell that a blocker is leaving in another "
            "direction. If a blocker enters the cell where you stay, it runs into you: you share "
            f"the cell and lose {maze.hit_cost} health."
        )
    if DAMAGE in maze.cells:
        paragraphs.append(
            f"Each time that you step onto a damage tile, you lose {maze.hit_cost} health."
        )
    if maze.blockers or DAMAGE in maze.cells:
        paragraphs.append(
            f"You start with {rules.FULL_HEALTH} health and never regain any. At 0 you lose. "
            "Health left over earns nothing, so a hit can be worth taking."
        )
    return "\n\n".join(paragraphs)


def report(maze: Maze, before: rules.Situation, direction: str, turn: MoveResult) -> str:
    deed = WAITED if direction == "WAIT" else f"You moved {direction}."
    if turn.obstacle:
        deed = f"{direction} fails: {_OBSTACLES[turn.obstacle]}."
    if turn.after.has_key != before.has_key:
        return f"{deed} You picked up the key."
    if turn.hit_by:
        return f"{deed} {_HITS[turn.hit_by]} {before.health - turn.after.health} health."
    return f"{deed} This is the goal." if rules.is_won(maze, turn.after) else deed
