"""A person's games: the one that each board has, and what is kept of it on disk.

Only the first try at a board is saved. It begins when the person starts it, and waits until it is
finished or given up, so a game that goes badly cannot be swapped for a second try.
"""

import dataclasses
import hashlib
import itertools
import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.files import replace_file
from phantom_gym.core.levels import level_range
from phantom_gym.core.options import plain_json, plain_value
from phantom_gym.core.record import Record, board_id
from phantom_gym.core.registry import configure
from phantom_gym.core.text import one_line
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.evaluation.plan import Plan, Setup, make_plan
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.judging.records import finish_record
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.store import RunStore, open_store

MAX_GAMES = 128
"""How many games may be unfinished, and how many finished ones stay in memory."""

_PLAYER, _SEEN_FILE, _PLAYING_FOLDER = "human", "seen.json", "playing"

_log = logging.getLogger(__name__)


class GameKey(NamedTuple):
    """Names a game. A board has one first try, and after it one practice game at a time."""

    label: str
    seed: int
    is_practice: bool = False


class HumanGame:
    """It is played through the Dialogue, so that its record reads like a model's."""

    def __init__(self, dialogue: Dialogue, label: str, record: Record | None = None) -> None:
        self._dialogue, self.label, self.record = dialogue, label, record
        self.memory, self.episode = dialogue.memory, dialogue.episode
        self.board_id = board_id(self.episode.game.name, self.episode.board).hex()
        self.is_practice, self.save_error = False, ""
        self.started_at = None if record is None else time.monotonic()
        """None until the person starts. Nothing of the board is shown before that."""
        self.moves: list[tuple[Action | None, str]] = []
        """Each call, or None for giving up, with its notes before any cut."""
        self.draft: str | None = None
        """The notes that have been typed since the last move."""
        self.draft_time = 0
        """When they were typed, by the page's clock, since requests can overtake each other."""

    @property
    def key(self) -> GameKey:
        return GameKey(self.label, self.episode.seed, self.is_practice)

    @property
    def position(self) -> str:
        """Names what a tab shows, the same after a restart. It is made of nothing hidden."""
        calls = [step[:2] for step in self.episode.steps]
        shown = {"calls": calls, "view": self.episode.view().text, "done": self.episode.done}
        return hashlib.sha256(plain_json(shown).encode()).hexdigest()[:16]

    def play(self, action: Action | None, notes: str = "") -> None:
        dialogue = self._dialogue
        if action is None:
            dialogue.stop("forfeit")
        else:
            dialogue.reply(as_reply(dialogue, action, notes, f"call_{self.episode.call_count}"))
        self.moves.append((action, notes))
        self.draft = None
        if dialogue.done:
            record, seconds = dialogue.record(credit=False), self.dump()["seconds"]
            self.record = finish_record(record, player=_PLAYER, entry=self.label, seconds=seconds)

    def dump(self) -> dict[str, Any]:
        """What `restore` needs. It holds the seed and the moves, and never the board."""
        game = self.episode.game
        recipe = json.loads(plain_json(dataclasses.asdict(game.options)))
        return {
            "entry": self.label,
            "seed": self.episode.seed,
            "practice": self.is_practice,
            "rules": {"version": game.rules_version, "recipe": recipe},
            "moves": self.moves,
            "draft": self.draft,
            "seconds": 0.0 if self.started_at is None else time.monotonic() - self.started_at,
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.started_at = time.monotonic() - stored["seconds"]
        for action, notes in stored["moves"]:
            self.play(action and Action(*action), notes)
        self.is_practice, self.draft = stored.get("practice", False), stored.get("draft")


class Lobby:
    """The scenarios on offer, and their games. Without a run, it writes nothing."""

    def __init__(self, plan: Plan, run: RunStore | None) -> None:
        self._plan, self._run, self.folder = plan, run, run and run.folder
        self.scenarios = {setup.scenario.id: setup for setup in plan.setups}
        levels = [_at_level(setup, level) for setup in plan.setups for level in levels_of(setup)]
        self.entries = {setup.label: setup for setup in (*plan.setups, *levels)}
        """By label. A ladder has one for each level, so that a seed can be saved at each."""
        self.games: dict[GameKey, HumanGame] = {}
        """The games that were started, with the latest to change last."""
        self._cannot_resume: dict[str, str] = {}
        """By board, why its stored first try cannot go on under this command."""
        self._seen_boards = {game.board_hash.hex() for game in self.saved()}
        self._seen_seeds: dict[str, set[int]] = defaultdict(set)
        if run is None:
            return
        self._description = describe_run(plan, run.run())
        if (path := run.folder / _SEEN_FILE).exists():
            with _reading(path, "the boards of saved games then still count as seen") as seen:
                self._seen_boards.update(seen["boards"])
                self._seen_seeds |= {label: set(seeds) for label, seeds in seen["seeds"].items()}
        for game in self.saved():
            self._seen_seeds[game.scenario].add(game.seed)
        # Oldest first, without the drafts that a killed process can leave.
        paths = run.folder.glob(f"{_PLAYING_FOLDER}/[!.]*.json")
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
            with _reading(path, "the unfinished game that it holds is then lost") as stored:
                self._resume(path, stored)

    def saved(self) -> list[Digest]:
        """The finished first tries, oldest first."""
        return [game for game in self._run.digests() if game.player == _PLAYER] if self._run else []

    def unfinished(self) -> list[HumanGame]:
        return [game for game in self.games.values() if game.record is None]

    def label(self, scenario: str, level: object) -> str:
        """An offered scenario's entry. The name is only looked up, so it cannot name a file."""
        if (setup := self.scenarios.get(scenario)) is None:
            raise UsageError(unknown("scenario", scenario, self.scenarios))
        return (setup if level is None else _at_level(setup, level)).label

    def next_seed(self, label: str) -> int:
        """An unfinished first try's, or else the lowest unseen, as `eval` deals them."""
        keys = (game.key for game in self.unfinished() if not game.is_practice)
        unseen = next(seed for seed in itertools.count() if seed not in self._seen_seeds[label])
        return min((key.seed for key in keys if key.label == label), default=unseen)

    def find(self, key: GameKey) -> HumanGame:
        """The game on a board. If there is none, it is one that has not been started."""
        if key in self.games:
            return self.games[key]
        if self._run and not key.is_practice:
            for record in self._run.run().episodes(lambda e: e.key[:3] == (_PLAYER, *key[:2])):
                dialogue = Dialogue.from_record(record, len(record["turns"]) + 1)
                dialogue.stop("forfeit")
                return HumanGame(dialogue, key.label, record)
        game = HumanGame(self.entries[key.label].following(key.seed), key.label)
        if game.board_id in self._cannot_resume:
            raise UsageError(self._cannot_resume[game.board_id])
        game.is_practice = game.board_id in self._seen_boards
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
            self._add_entry(game.label)
            game.started_at = time.monotonic()
            self.save(game)
        return game

    def save(self, game: HumanGame) -> None:
        """Call it after every change. A full disk is told to the player, and the game goes on."""
        self.games.pop(game.key, None)
        self.games[game.key], game.save_error = game, ""
        for key in [key for key, each in self.games.items() if each.record][:-MAX_GAMES]:
            del self.games[key]
        is_new = game.key.seed not in self._seen_seeds[game.label]
        self._seen_boards.add(game.board_id)
        self._seen_seeds[game.label].add(game.key.seed)
        try:
            if self._run is not None:
                self._write(self._run, game, is_new)
        except (OSError, UsageError) as error:
            reason = str(getattr(error, "strerror", error)).rstrip(".")
            game.save_error = f"The run could not be written: {reason}."
            _log.warning("%s", game.save_error)

    def _write(self, run: RunStore, game: HumanGame, is_new: bool) -> None:
        """A kill at any point leaves the game as it is or as it was."""
        name = f"{game.board_id}.practice" if game.is_practice else game.board_id
        path = run.folder / _PLAYING_FOLDER / f"{name}.json"
        # The last move is written too, so that the next start saves a game that this one could not.
        replace_file(path, json.dumps(game.dump(), default=plain_value))
        if is_new:
            seeds = {label: sorted(seen) for label, seen in self._seen_seeds.items() if seen}
            seen = {"boards": sorted(self._seen_boards), "seeds": seeds}
            replace_file(run.folder / _SEEN_FILE, json.dumps(seen) + "\n")
        if game.record is not None:
            if not game.is_practice:
                run.describe(self._description)
                run.append(game.record)
            path.unlink()

    def _add_entry(self, label: str) -> None:
        """Raises UsageError if saved games had other rules under the label."""
        if self._run is not None:
            plan = dataclasses.replace(self._plan, setups=[self.entries[label]])
            entries = describe_run(plan, self._run.run())["scenarios"]
            self._description["scenarios"][label] = entries[label]

    def _resume(self, path: Path, stored: dict[str, Any]) -> None:
        label, seed, is_practice = stored["entry"], stored["seed"], stored.get("practice")
        setup, board = self.entries.get(label), path.name.partition(".")[0]
        game = None if setup is None else HumanGame(setup.following(seed), label)
        whose = one_line(f"Your first try at {label}, seed {seed}, is unfinished")
        if not is_practice and any(each.board_hash.hex() == board for each in self.saved()):
            path.unlink()  # The server was killed just after it had saved the game.
        elif game and (game.board_id, game.dump()["rules"]) == (board, stored["rules"]):
            game.restore(stored)
            self._add_entry(label)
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
    # The plan is made for a stand-in, whose place the person takes.
    plan = make_plan("reference", scenarios, options=options, out=out, run_id=run_id)
    with open_store(plan.settings.folder) if save else nullcontext() as run:
        yield Lobby(dataclasses.replace(plan, players=[NamedPlayer(_PLAYER, "player", None)]), run)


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


@contextmanager
def _reading(path: Path, if_deleted: str) -> Iterator[Any]:
    """Gives a file's JSON, and turns whatever damage raises into advice."""
    try:
        yield json.loads(path.read_bytes())
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(
            f"{path} is damaged or unreadable. Restore it, or delete it: {if_deleted}."
        ) from None
