"""Ladders: games whose option `level` sets how much must be remembered."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from random import Random
from typing import Any, ClassVar, TypeVar, cast

from phantom_gym.core.controls import SAME_AS_SCORE, STEPS_TERM, Explanation
from phantom_gym.core.game import BoardT
from phantom_gym.core.options import Options, option
from phantom_gym.core.registry import game_class
from phantom_gym.core.results import Outcome, Step
from phantom_gym.core.turn_game import ProgressT, TurnGame, TurnState, bad_board, read_board


@dataclass(frozen=True, kw_only=True)
class LadderOptions(Options):
    """The options of a `Ladder`. Subclass it as a frozen dataclass to add your own."""

    level: int = option(
        3, "How much there is to remember: about 1.4 times more at each level.", ge=1, le=12
    )
    """The level, from 1 to 12."""


LadderOptionsT = TypeVar("LadderOptionsT", bound=LadderOptions)


class Ladder(TurnGame[LadderOptionsT, BoardT, ProgressT]):
    """A memory game with levels: one call a turn, and only a notepad to carry anything forward.

    A win scores 1, and any other end half of `share_done`. The game is sealed, so its messages and
    refusals must quote nothing that the player wrote.
    """

    options_type = LadderOptions
    is_ladder = True
    is_sealed = True
    in_default_set = False
    default_memory = "notepad:200b"

    level_sizes: ClassVar[tuple[int, ...]]
    """The size of the board at each level, in any unit."""
    level_words: ClassVar[str] = "boards of {about} {size} cells"
    """A level in words. `{about}` becomes "about", "fewer than" or "more than"."""
    few_facts: ClassVar[int] = 4
    """The audit checks that a player who keeps only this many facts cannot win."""
    share_words: ClassVar[str] = "the game that you got through"
    """What `share_done` is a share of, for the play page."""
    tips: ClassVar[Mapping[str, str]] = {}
    """Headings and paragraphs for the play page."""
    terms: ClassVar[Mapping[str, tuple[str, str]]] = STEPS_TERM
    """The title and the meaning of each of `metrics`, for the play page."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        levels = len(_levels(cls.options_type))
        if "level_sizes" in vars(cls) and len(cls.level_sizes) != levels:
            raise TypeError(
                f"{cls.__name__}.level_sizes needs a size for each of its {levels} levels. For "
                "other levels, declare the option level again in a subclass of LadderOptions."
            )

    @cached_property
    def size(self) -> int:
        """The size of the board at this instance's level."""
        return self.level_sizes[self.options.level - 1]

    def board_size(self, board: BoardT) -> int:
        """Returns a stored board's size, as in `level_sizes`. Write it to refuse other levels'."""
        return self.size

    def load_board(self, data: Mapping[str, Any]) -> BoardT:
        board = read_board(self.board_type, data)
        if (size := self.board_size(board)) != self.size:
            raise bad_board(
                f"its size is {size}, but the option level is {self.options.level}, for a size of "
                f"{self.size}. Check the level"
            )
        self.check_board(board)
        return board

    @abstractmethod
    def share_done(self, state: TurnState[BoardT, ProgressT]) -> float:
        """Returns how much of the game has been done, from 0 to 1."""

    def random(self, seed: int) -> Random:
        scenario = self.scenario
        return Random(f"{scenario.seed_name or scenario.id}/level {self.options.level}/{seed}")

    def score(self, state: TurnState[BoardT, ProgressT]) -> float:
        return 1.0 if state.end == "won" else self.share_done(state) / 2

    def outcome(
        self, state: TurnState[BoardT, ProgressT], steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        metrics = {"share_done": self.share_done(state), **self.metrics(state, steps)}
        return Outcome(state.end == "won", self.score(state), self.reward(state), metrics)

    def explanation(self) -> Explanation:
        done = "Share done", "How much of the game you got through, from 0 to 1."
        return Explanation(
            f"A win scores 1. Any other end scores half the share of {self.share_words}.",
            f"Giving up scores half the share of {self.share_words}.",
            SAME_AS_SCORE,
            tips=self.tips,
            terms={"share_done": done, **self.terms},
        )

    @classmethod
    def level_meaning(cls, level: float) -> str:
        """Returns a level in words. It may lie between two levels, or past an end."""
        sizes, words = cls.level_sizes, cls.level_words
        if level < 1:
            return words.format(about="fewer than", size=sizes[0])
        if level > len(sizes):
            return words.format(about="more than", size=sizes[-1])
        lower, upper = sizes[math.floor(level) - 1], sizes[math.ceil(level) - 1]
        return words.format(about="about", size=round(lower * (upper / lower) ** (level % 1)))


def _levels(options: type[Options]) -> range:
    bounds = next(field.metadata for field in fields(options) if field.name == "level")
    return range(bounds.get("ge", 1), bounds["le"] + 1)


def level_range(game: str) -> range:
    """The levels that a ladder has."""
    return _levels(game_class(game).options_type)


def level_label(label: str, level: object) -> str:
    """What results call a ladder at one level, such as `dark-lake@6`."""
    return label if "@" in label else f"{label}@{level}"


def level_meaning(game: str, level: float) -> str:
    """A level of a ladder in words, such as "boards of about 23 pairs"."""
    return cast(Ladder[Any, Any, Any], game_class(game)).level_meaning(level)
