"""What the player sees and is told. The maze hides nothing."""

from typing import Any

from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.view import View
from phantom_gym.games.maze.rules import (
    DAMAGE,
    FLOOR,
    FULL_HEALTH,
    GOAL,
    KEY,
    WALL,
    Maze,
    Situation,
    Turn,
    is_won,
)
from phantom_gym.games.maze.state import MazeState
from phantom_gym.games.stored import rows_of

# Each is one code point of East Asian width Wide, so the columns line up.
_TERRAIN = {WALL: "⬛", FLOOR: "⬜", DAMAGE: "🔥", KEY: "🔑", GOAL: "🏁"}
_HEADINGS = {"LEFT": "👈", "DOWN": "👇", "RIGHT": "👉", "UP": "👆"}
_PLAYER, _COLLISION, _TRACK = "🙂", "💥", "🟨"
_TO_EMOJI = str.maketrans(_TERRAIN)

_NAMES = {FLOOR: "floor", DAMAGE: "a damage tile", GOAL: "the goal"}
_ENDINGS = {
    "won": "You reached the goal.",
    "lost": "You ran out of health.",
    "truncated": "You ran out of steps.",
}

_OBSTACLES = {
    "wall": "a wall or the edge is in the way",
    "entering": "a blocker is entering that cell",
    "oncoming": "a blocker is coming the other way",
}
_HITS = {"damage tile": "The damage tile costs", "blocker": "A blocker runs into you, which costs"}


class MazeView(View):
    __slots__ = ("descriptive", "end", "maze", "routes", "situation", "steps_left")

    game = "ascii-grid-maze"

    def __init__(self, state: MazeState, descriptive: bool) -> None:
        self.routes = state.routes  # Worked out from the map alone, which is in full view.
        self.maze = state.routes.maze
        self.situation = state.situation
        self.steps_left = state.budget - state.steps
        self.end = state.end
        self.descriptive = descriptive

    @property
    def terrain(self) -> str:
        return self.maze.terrain(self.situation.has_key)

    @property
    def text(self) -> str:
        patrols, position = self.maze.patrols(self.situation.phase), self.situation.position
        symbols = list(self.terrain.translate(_TO_EMOJI))
        for cell, heading, track in patrols:
            for part in track:
                symbols[part] = _TRACK
            symbols[cell] = _HEADINGS[heading]
        symbols[position] = _COLLISION if symbols[position] in _HEADINGS.values() else _PLAYER
        lines = [*rows_of("".join(symbols), self.maze.size), *self.status()]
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
            "cells": [list(row) for row in rows_of(self.terrain, size)],
            "position": list(divmod(self.situation.position, size)),
            "health": self.situation.health,
            "has_key": self.situation.has_key,
            "blockers": [
                {
                    "position": list(divmod(cell, size)),
                    "heading": heading,
                    "track": [list(divmod(part, size)) for part in track],
                }
                for cell, heading, track in self.maze.patrols(self.situation.phase)
            ],
            "damage": self.maze.hit_cost,
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        from phantom_gym.games.maze.display import draw

        return draw(self.maze, self.situation, self.status(), self.descriptive)

    def place(self, cell: int) -> str:
        return f"({cell // self.maze.size},{cell % self.maze.size})"

    def status(self) -> list[str]:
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
        lines = [
            f"{name}: {value}" if self.descriptive else value for name, value in values.items()
        ]
        return lines if self.end is None else [*lines, _ENDINGS[self.end]]

    def _legend(self) -> str:
        names = {WALL: "wall", FLOOR: "floor", GOAL: "goal", KEY: "key", DAMAGE: "damage tile"}
        entries = [f"{_PLAYER} you"]
        entries += [f"{_TERRAIN[at]} {name}" for at, name in names.items() if at in self.maze.cells]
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
            f"You start with {FULL_HEALTH} health and never regain any. At 0 you lose. "
            "Health left over earns nothing, so a hit can be worth taking."
        )
    return "\n\n".join(paragraphs)


def report(maze: Maze, before: Situation, direction: str, turn: Turn) -> str:
    if turn.obstacle:
        deed = f"{direction} fails: {_OBSTACLES[turn.obstacle]}."
    else:
        deed = "You waited." if direction == "WAIT" else f"You moved {direction}."
    if turn.after.has_key != before.has_key:
        return f"{deed} You picked up the key."
    return f"{deed} This is the goal." if is_won(maze, turn.after) else deed + harm(before, turn)


def harm(before: Situation, turn: Turn) -> str:
    """A sentence to append about the hit taken, if there was one."""
    lost = before.health - turn.after.health
    return f" {_HITS[turn.hit_by]} {lost} health." if turn.hit_by else ""
