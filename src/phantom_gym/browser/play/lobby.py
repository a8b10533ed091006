"""The scenarios on offer, the one game that each board has, and what is kept of it on disk.

Only the first try at a board is saved. It begins when the person starts it, and waits until it is
finished or given up, so a game that goes badly cannot be swapped for a second try.
"""

import itertools
import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from phantom_gym.browser.play.game import PLAYER, GameKey, HumanGame
from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.files import replace_file
from phantom_gym.core.levels import level_range
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import Record
from phantom_gym.core.registry import configure
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.plan import Plan, Setup, make_plan
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.store import RunStore, open_store

_SEEN_FILE, _PLAYING_FOLDER = "seen.json", "playing"

MAX_GAMES = 128
"""How many games may be unfinished, and how many finished ones stay in memory."""

_log = logging.getLogger(__name__)


class PlayStore:
    """Keeps first tries, unfinished games and the boards seen. Without a run, it writes nothing."""

    def __init__(self, plan: Plan, run: RunStore | None) -> None:
        self._run, self.folder = run, None if run is None else run.folder
        self.seen_boards: set[str] = set()
        self._seen_seeds: dict[str, set[int]] = defaultdict(set)
        if run is None:
            return
        self._plan = replace(plan, players=[NamedPlayer(PLAYER, "player", None)])
        self._description = describe_run(self._plan, run.run())
        self._labels = {setup.label for setup in plan.setups}
        if (path := run.folder / _SEEN_FILE).exists():
            with _reading(path, "the boards of saved games then still count as seen"):
                seen = json.loads(path.read_bytes())
                self.seen_boards.update(seen["boards"])
                self._seen_seeds |= {label: set(seeds) for label, seeds in seen["seeds"].items()}
        for game in self.saved():
            self.seen_boards.add(game.board_hash.hex())
            self._seen_seeds[game.scenario].add(game.seed)

    def saved(self) -> list[Digest]:
        """The finished first tries, oldest first."""
        stored = () if self._run is None else self._run.digests()
        return [game for game in stored if game.player == PLAYER]

    def record(self, label: str, seed: int) -> Record | None:
        if self._run is None:
            return None
        found = self._run.run().episodes(lambda game: game.key[:3] == (PLAYER, label, seed))
        return next(found, None)

    def unfinished_files(self) -> list[Path]:
        """Oldest first, without the drafts that a killed process can leave."""
        paths = self.folder.glob(f"{_PLAYING_FOLDER}/[!.]*.json") if self.folder else ()
        return sorted(paths, key=lambda path: path.stat().st_mtime_ns)

    def add_entry(self, setup: Setup) -> None:
        """Adds an entry to the run. Raises UsageError if saved games had other rules under it."""
        if self._run is not None and setup.label not in self._labels:
            described = describe_run(replace(self._plan, setups=[setup]), self._run.run())
            self._description["scenarios"][setup.label] = described["scenarios"][setup.label]
            self._labels.add(setup.label)

    def unseen_seed(self, label: str) -> int:
        """The lowest, so that a person meets the boards that `eval` deals."""
        return next(seed for seed in itertools.count() if seed not in self._seen_seeds[label])

    def write(self, game: HumanGame) -> None:
        """Stores a game as it stands. A kill at any point leaves it as it is or as it was."""
        is_new = game.key.seed not in self._seen_seeds[game.label]
        self.seen_boards.add(game.board_id)
        self._seen_seeds[game.label].add(game.key.seed)
        if self._run is None:
            return
        name = f"{game.board_id}{'.practice' if game.is_practice else ''}.json"
        path = self._run.folder / _PLAYING_FOLDER / name
        # The last move is written too, so that the next start saves a game that this one could not.
        replace_file(path, json.dumps(game.dump(), default=plain_value))
        if is_new:
            seeds = {label: sorted(seen) for label, seen in self._seen_seeds.items() if seen}
            text = json.dumps({"boards": sorted(self.seen_boards), "seeds": seeds})
            replace_file(self._run.folder / _SEEN_FILE, text + "\n")
        if game.record is not None:
            if not game.is_practice:
                self._run.describe(self._description)
                self._run.append(game.record)
            path.unlink()


@contextmanager
def _reading(path: Path, if_deleted: str) -> Iterator[None]:
    """Turns whatever a damaged file raises into advice."""
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(
            f"{path} is damaged or unreadable. Restore it, or delete it: {if_deleted}."
        ) from None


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
            with _reading(path, "the unfinished game that it holds is then lost"):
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
        game = HumanGame(self.entries[label].following(seed), label)
        if game.board_id in self._cannot_resume:
            raise UsageError(self._cannot_resume[game.board_id])
        game.is_practice = game.board_id in self.store.seen_boards
        return game

    def _resume(self, path: Path) -> None:
        stored, board = json.loads(path.read_bytes()), path.name.partition(".")[0]
        label, seed, is_practice = stored["entry"], stored["seed"], stored.get("practice")
        setup = self.entries.get(label)
        game = None if setup is None else HumanGame(setup.following(seed), label)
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
