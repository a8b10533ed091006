"""Training and evaluation sets that share no board."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, Literal, TypedDict

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.record import board_id
from phantom_gym.core.registry import ScenarioName, configure, find_scenarios, make

Scenarios = ScenarioName | Iterable[ScenarioName]
Split = Literal["train", "eval"]
SPLITS: tuple[Split, ...] = ("train", "eval")

TRAINING_SEEDS = 2**32
"""Evaluation seeds lie below this, and training seeds from it on."""

MAX_EXAMPLES = {"train": 10_000_000, "eval": 1_000_000}
MAX_FIRST_SEED = TRAINING_SEEDS - MAX_EXAMPLES["train"]

TRAINING_BOARDS = 2000
PER_BOARD, MAX_PER_BOARD = 8, 10_000
"""How many positions a board gives at most: by default, and on request."""

# The check is far stricter than a row, so that a set which passes it does not fail midway.
_DRAWS_IN_CHECK = 200
_DRAWS_FOR_ROW = 10_000


class Row(TypedDict):
    """One example. It is plain data, and costs nothing until it is played."""

    split: Split
    scenario: str
    seed: int


class Splits:
    """The rows of both sets, and the episode of each row.

    Rows take the scenarios in turn. Evaluation board *i* of a scenario has the seed `seed + i`,
    as in `phantom-gym eval`; training board *i* has `2**32 + seed + i`.

    `scenarios` holds ids, paths of scenario files or games' names, in a list or comma-separated.
    If the option `level` is a list, each scenario's boards take its levels in turn.
    """

    def __init__(
        self,
        scenarios: Scenarios,
        options: Mapping[str, Any] | None = None,
        *,
        num_train_examples: int = TRAINING_BOARDS,
        num_eval_examples: int = 20,
        seed: int = 0,
    ) -> None:
        self.sizes: dict[Split, int] = {
            "train": check_count("num_train_examples", num_train_examples, MAX_EXAMPLES["train"]),
            "eval": check_count("num_eval_examples", num_eval_examples, MAX_EXAMPLES["eval"]),
        }
        self.seed = check_count("seed", seed, MAX_FIRST_SEED)
        self.options = dict(options or {})
        self.scenarios = {found.id: found for found in find_scenarios(_names(scenarios))}
        self._levels = _at_each_level(self.options)
        for scenario, one_level in product(self.scenarios.values(), self._levels):
            configure(scenario, one_level)  # It refuses wrong options.
        self._ids = tuple(self.scenarios)
        self.period = len(self._ids) * len(self._levels)
        """After this many rows, every scenario has come at every level."""
        self._held_out: frozenset[bytes] | None = None

    def row(self, split: Split, index: int) -> Row:
        number, turn = divmod(index, len(self._ids))
        first = self.seed + (TRAINING_SEEDS if split == "train" else 0)
        return Row(split=split, scenario=self._ids[turn], seed=first + number)

    def rows(self, split: Split) -> Iterator[Row]:
        if split not in SPLITS:
            raise UsageError(unknown("split", split, SPLITS))
        return (self.row(split, index) for index in range(self.sizes[split]))

    def episode(self, row: Mapping[str, Any]) -> Episode:
        """A fresh episode of the row. If its board was drawn again, its seed is not the row's."""
        if row["scenario"] not in self.scenarios:
            raise UsageError(unknown("scenario", row["scenario"], self.scenarios))
        if row["split"] == "eval":
            return self.draw(row)
        return self._draw_unseen(row, self.hold_out(), _DRAWS_FOR_ROW)

    def draw(self, row: Mapping[str, Any], attempt: int = 0) -> Episode:
        """One of the row's draws, which may be a board of the other set."""
        number = (row["seed"] - self.seed) % TRAINING_SEEDS
        seed = row["seed"] + attempt * TRAINING_SEEDS
        options = self._levels[number % len(self._levels)]
        return make(self.scenarios[row["scenario"]], seed, **options)

    def hold_out(self, fingerprints: Iterable[bytes] | None = None) -> frozenset[bytes]:
        """Makes the evaluation boards, once, and checks that they leave some to train on.

        The first training episode does this by itself. Call it sooner to fail sooner, or to pass
        the boards' `fingerprints` if they are at hand.
        """
        if self._held_out is None:
            if fingerprints is None:
                fingerprints = (fingerprint(self.episode(row)) for row in self.rows("eval"))
            held_out = frozenset(fingerprints)
            for index in range(min(self.period, self.sizes["train"])):
                self._draw_unseen(self.row("train", index), held_out, _DRAWS_IN_CHECK)
            self._held_out = held_out
        return self._held_out

    def _draw_unseen(
        self, row: Mapping[str, Any], held_out: frozenset[bytes], draws: int
    ) -> Episode:
        for attempt in range(draws):
            episode = self.draw(row, attempt)
            if fingerprint(episode) not in held_out:
                return episode
        raise UsageError(
            f"{row['scenario']} has too few boards for both sets: {draws} training boards in a row "
            "were evaluation boards. Choose a larger board, or fewer evaluation examples "
            f"(now {self.sizes['eval']})."
        )


def fingerprint(episode: Episode) -> bytes:
    """A hash of the board, which is the same in every process."""
    return board_id(episode.game.name, episode.board)


def check_count(name: str, value: Any, most: int, least: int = 0) -> int:
    """The value as an int, or a UsageError with its name and its range."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(
            f"{name} must be a whole number from {least} to {most}; got {quote(value)}."
        )
    return operator.index(value)


def _at_each_level(options: dict[str, Any]) -> list[dict[str, Any]]:
    levels = options.get("level")
    if not isinstance(levels, list | tuple | range):
        return [options]
    if not levels:
        raise UsageError("level is an empty list. Give a level, or several, as in [2, 3, 4].")
    return [options | {"level": level} for level in levels]


def _names(given: Any) -> list[ScenarioName]:
    names: list[ScenarioName]
    if isinstance(given, str):
        names = [name.strip() for name in given.split(",") if name.strip()]
    else:
        names = list(given) if isinstance(given, Iterable) else [given]
    if not names:
        raise UsageError("Name at least one scenario. `phantom-gym list` shows them.")
    return names
