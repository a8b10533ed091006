"""The scenarios on offer, and the one game that each board has. Every tab shows that game.

Only the first try at a board is saved. It begins when the person starts it, and waits until it is
finished or given up, so a game that goes badly cannot be swapped for a second try.
"""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from phantom_gym.browser.play.game import GameKey, HumanGame
from phantom_gym.browser.play.store import PlayStore, reading
from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.levels import level_range
from phantom_gym.core.registry import configure
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.plan import Setup, make_plan
from phantom_gym.runs.store import open_store

MAX_GAMES = 128
"""How many games may be unfinished, and how many finished ones stay in memory."""

_log = logging.getLogger(__name__)


class Lobby:
    def __init__(self, setups: Sequence[Setup], store: PlayStore) -> None:
        self.store = store
        self.scenarios = {setup.scenario.id: setup for setup in setups}
        levels = [_at_level(setup, level) for setup in setups for level in levels_of(setup)]
        self.entries = {setup.label: setup for setup in (*setups, *levels)}
        """By label. A ladder has one for each level, so that a seed can be saved at each."""
        self.games: dict[GameKey, HumanGame] = {}
        """The games that were started, with the latest to change last."""
        self._cannot_resume: dict[str, str] = {}
        """By board, why its stored first try cannot go on under this command."""
        for path in store.unfinished_files():
            with reading(path, "the unfinished game that it holds is then lost"):
                self._resume(path)

    def unfinished(self) -> list[HumanGame]:
        return [game for game in self.games.values() if game.record is None]

    def label(self, scenario: str, level: object) -> str:
        """An offered scenario's entry. The name is only looked up, so it cannot name a file."""
        if scenario not in self.scenarios:
            raise UsageError(unknown("scenario", scenario, self.scenarios))
        setup = self.scenarios[scenario]
        return (setup if level is None else _at_level(setup, level)).label

    def next_seed(self, label: str) -> int:
        """An unfinished first try comes before any new board."""
        keys = (game.key for game in self.unfinished() if not game.is_practice)
        waiting = (key.seed for key in keys if key.label == label)
        return min(waiting, default=self.store.unseen_seed(label))

    def find(self, key: GameKey) -> HumanGame:
        """The game on a board. If there is none, it is one that has not been started."""
        if key in self.games:
            return self.games[key]
        if not key.is_practice and (record := self.store.record(key.label, key.seed)):
            return HumanGame.from_record(record)
        game = self._new_game(key.label, key.seed)
        # Two seeds or scenarios can give one board.
        twins = (other for other in self.unfinished() if other.board_id == game.board_id)
        return next(twins, None) or self.games.get(game.key, game)

    def start(self, key: GameKey) -> HumanGame:
        """Starts a board's game, unless it has one. Finished practice makes way for more."""
        game = self.find(key)
        if game.is_practice and game.record is not None:
            del self.games[game.key]
            game = self.find(key)
        if game.started_at is None:
            if len(self.unfinished()) >= MAX_GAMES:
                raise UsageError(f"{MAX_GAMES} games are unfinished. Finish or give up one first.")
            self.store.add_entry(self.entries[game.label])
            game.started_at = time.monotonic()
            self.save(game)
        return game

    def save(self, game: HumanGame) -> None:
        """Call it after every change. A full disk is told to the player, and the game goes on."""
        self.games.pop(game.key, None)
        self.games[game.key] = game
        for key in [key for key, each in self.games.items() if each.record][:-MAX_GAMES]:
            del self.games[key]
        try:
            self.store.write(game)
            game.save_error = ""
        except (OSError, UsageError) as error:
            reason = str(getattr(error, "strerror", error)).rstrip(".")
            game.save_error = f"The run could not be written: {reason}."
            _log.warning("%s", game.save_error)

    def _new_game(self, label: str, seed: int) -> HumanGame:
        game = HumanGame(self.entries[label].dialogue(seed), label)
        if game.board_id in self._cannot_resume:
            raise UsageError(self._cannot_resume[game.board_id])
        game.is_practice = game.board_id in self.store.seen_boards
        return game

    def _resume(self, path: Path) -> None:
        stored, board = json.loads(path.read_bytes()), path.name.partition(".")[0]
        label, seed, is_practice = stored["entry"], stored["seed"], stored.get("practice")
        game = (
            HumanGame(self.entries[label].dialogue(seed), label) if label in self.entries else None
        )
        whose = one_line(f"Your first try at {label}, seed {seed}, is unfinished")
        if not is_practice and any(each.board_hash.hex() == board for each in self.store.saved()):
            path.unlink()  # The server was killed just after it had saved the game.
        elif game and (game.board_id, game.rules) == (board, stored["rules"]):
            game.restore(stored)
            self.store.add_entry(self.entries[label])
            self.save(game)
        elif game and not is_practice:
            raise UsageError(
                f"{whose}, and was begun with other options or rules. Use the earlier ones, "
                f"choose another --run-id, or delete {path} to drop that game."
            )
        elif not is_practice:
            problem = f"{whose}. To go on with it, start play with the same --scenario and -a."
            self._cannot_resume[board] = problem
            _log.warning("%s", problem)


@contextmanager
def open_lobby(
    scenarios: Any, options: Mapping[str, Any], out: Path, run_id: str, save: bool
) -> Iterator[Lobby]:
    # The plan is a stand-in player's: the store puts the person in its place.
    plan = make_plan("reference", scenarios, options=options, out=out, run_id=run_id)
    with open_store(plan.settings.folder) if save else nullcontext() as run:
        yield Lobby(plan.setups, PlayStore(plan, run))


def level_of(setup: Setup) -> int | None:
    game = configure(setup.scenario, setup.options)
    return game.options.level if game.is_ladder else None


def levels_of(setup: Setup) -> Sequence[int]:
    return () if level_of(setup) is None else level_range(setup.scenario.game)


def _at_level(setup: Setup, level: object) -> Setup:
    """Any level but the command's own gets a label such as `dark-lake@5`."""
    if level_of(setup) is None:
        raise UsageError(f"{setup.label} has no levels. Leave the level out.")
    other = setup._replace(options={**setup.options, "level": level})
    chosen = level_of(other)  # The game refuses a level that it does not have.
    return setup if chosen == level_of(setup) else other._replace(label=f"{setup.label}@{chosen}")
