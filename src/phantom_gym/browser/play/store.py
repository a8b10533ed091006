"""What browser play keeps on disk: first tries as a run, unfinished games, and the boards seen."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from phantom_gym.browser.play.game import PLAYER, HumanGame
from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import Record
from phantom_gym.evaluation.entrants import Entrant
from phantom_gym.evaluation.plan import Plan, Setup
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.store import RunStore

_SEEN_FILE, _PLAYING_FOLDER = "seen.json", "playing"


class PlayStore:
    """Without a run, it writes nothing, and knows only the boards that this process has dealt."""

    def __init__(self, plan: Plan, run: RunStore | None) -> None:
        self._run, self.folder = run, None if run is None else run.folder
        self.seen_boards: set[str] = set()
        self._seen_seeds: dict[str, set[int]] = defaultdict(set)
        if run is None:
            return
        self._plan = replace(plan, entrants=[Entrant(PLAYER, "player", None)])
        self._description = describe_run(self._plan, run.run())
        self._labels = {setup.label for setup in plan.setups}
        if (path := run.folder / _SEEN_FILE).exists():
            with reading(path, "the boards of saved games then still count as seen"):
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
def reading(path: Path, if_deleted: str) -> Iterator[None]:
    """Turns whatever a damaged file raises into advice."""
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(
            f"{path} is damaged or unreadable. Restore it, or delete it: {if_deleted}."
        ) from None
