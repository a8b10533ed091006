"""A whole game in one file: dig along a line. Each miss says, once, which way the treasure is."""

from dataclasses import dataclass, replace
from typing import ClassVar

from phantom_gym import authoring as gym


@dataclass(frozen=True, kw_only=True)
class LineOptions(gym.Options):
    length: int = gym.option(31, "How many cells there are.", ge=3, le=63)


@dataclass(frozen=True)
class Line:
    treasure: int


def dig(col):
    return gym.Action("dig", {"col": col})


@dataclass(frozen=True)
class LineView(gym.GridView):
    game = "treasure-line"
    palette: ClassVar = {"?": gym.Tile("worth a dig", "#fcd34d"), ".": gym.Tile("ruled out")}

    length: int
    low: int
    high: int

    def tokens(self):
        return [["?" if self.low <= col <= self.high else "." for col in range(self.length)]]

    def remarks(self):
        return [f"The treasure is in one of the cells {self.low} to {self.high}."]

    def clicks(self):
        return {(0, col): dig(col) for col in range(self.length)}


@dataclass(frozen=True)
class Bounds(gym.Knowledge):
    view: LineView

    def after(self, view, result):
        low, high = max(self.view.low, view.low), min(self.view.high, view.high)
        return Bounds(replace(view, low=low, high=high))

    def recall(self):
        return self.view


class TreasureLine(gym.TurnGame):
    """Its progress is the range that the last dig pointed to."""

    name, title, description = LineView.game, "Treasure Line", "Halve the range."
    options_type, board_type = LineOptions, Line
    tools = (gym.Tool("dig", "Digs in one cell.", (gym.integer("col", "The cell, from 0.", 2),)),)

    knowledge = Bounds

    def generate(self, seed):
        return Line(gym.pick(self.random(seed), range(self.options.length)))

    def check_board(self, board):
        if board.treasure not in range(self.options.length):
            raise gym.UsageError("board needs a treasure that lies on the line.")

    def default_budget(self, board):
        return self.options.length.bit_length()

    def rules(self, board, picture):
        digs = self.step_budget(board)
        return f"Find the treasure in {digs} digs. A miss tells you, once, where it can be."

    def begin(self, board):
        return 0, self.options.length - 1

    def play(self, state, tool, arguments):
        col, last, treasure = arguments["col"], self.options.length - 1, state.board.treasure
        if not 0 <= col <= last:
            raise gym.Refusal(f"The cells run from 0 to {last}.")
        if col == treasure:
            return (col, col), "You found it.", "won"
        return (0, col - 1) if treasure < col else (col + 1, last), "It is not there.", None

    def observe(self, state):
        hint = self.begin(state.board) if state.was_refused else state.progress
        return LineView(self.options.length, *hint)

    def truth(self, state, knowledge=None):
        return LineView(self.options.length, state.board.treasure, state.board.treasure)

    def score(self, state):
        return float(state.end == "won")

    @staticmethod
    def best_action(known):
        return dig((known.view.low + known.view.high) // 2)

    @staticmethod
    def judge(known, action):
        low, high, col = known.view.low, known.view.high, action.arguments["col"]
        better = TreasureLine.best_action(known)
        if not low <= col <= high:
            return gym.Judgement("blunder", 1.0, f"It was known to lie in {low} to {high}.", better)
        if abs(2 * col - low - high) > 1:
            return gym.Judgement("wasted", 0.5, f"{col} does not halve {low} to {high}.", better)
        return gym.Judgement("sound", 0.0, f"{col} halves {low} to {high}.")
