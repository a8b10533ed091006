"""`verify`: what the `verify` command does, for Python."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from phantom_gym.core.errors import UsageError, describe
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.conversation import is_unrewindable
from phantom_gym.evaluation.resuming import as_json, only
from phantom_gym.evaluation.verification import (
    StoredEpisode,
    StoredPlan,
    difference,
    has_new_parts,
)
from phantom_gym.runs.digest import EpisodeKey, episode_key
from phantom_gym.runs.record_file import all_records
from phantom_gym.runs.run import SCORECARD_FILE, SETTINGS_FILE, Run, load_run, read_description
from phantom_gym.runs.tables import counted

__all__ = ["verify"]

_FIGURES = ("player", "standard", "finished", "level", "ladders", "odds", "episodes")
"""What a player's entry in an earlier release's scorecard must share with today's."""
_REVISED = ("caveats", "meaning", "cut_notes", "lost_to_format", "lost_to_cut_replies")
_BYTES_WORTH_WORKERS = 3_000_000
"""A smaller run is checked sooner than worker processes start."""

_UNPROVEN = (
    "This cannot prove who wrote the replies or what a memory gave, that the player never saw the "
    "hidden boards, or that no other try was thrown away. Tokens and costs are as the run reports."
)


@dataclass
class Verification:
    """What `verify` found. It is true if the run passed, and prints as the command's output."""

    differences: list[str] = field(default_factory=list)
    """What is not as it should be. Each line names its episode or its file."""
    missing: list[str] = field(default_factory=list)
    """The episodes that have no result, and the files that are not there."""
    replayed: int = 0
    """How many episodes got the full check."""
    earlier: int = 0
    """How many were checked by their boards, calls and scores alone, as an earlier release's."""

    @property
    def ok(self) -> bool:
        """Whether nothing differs, and nothing is missing."""
        return not (self.differences or self.missing)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        full = f"Full check of {counted(self.replayed, 'episode')}: boards, prompts, replies, "
        full += "verdicts and scores."
        part = f"Partial check of {counted(self.earlier, 'episode')} from an earlier release: "
        part += "boards, calls and scores alone, and no prompts or replies."
        lines = [
            *(f"Differs: {line}." for line in self.differences),
            *(f"Missing: {line}." for line in self.missing),
            *[full] * bool(self.replayed),
            *[part] * bool(self.earlier),
            f"Verified. {_UNPROVEN}" if self.ok else "Not verified.",
        ]
        return "\n".join(map(one_line, lines))


def verify(run: Run | str | os.PathLike[str]) -> Verification:
    """Checks that a stored run's results follow from its settings and its replies.

    It deals the boards again, replays every reply, follows the search, and compares scores, prompts
    and the scorecard. It needs no key, runs no player or memory system, and writes nothing.

    Args:
        run: A `Run`, or the path of its folder.

    Returns:
        The findings. `ok` says whether it passed, and `differences` and `missing` say why not.

    Raises:
        ValueError: If there is no run at the path, or one of its files cannot be read.
    """
    return check_run(load_run(run.path if isinstance(run, Run) else run), lambda: None)


def check_run(run: Run, on_episode: Callable[[], None]) -> Verification:
    found = Verification()
    if not run.description:
        return Verification(missing=[f"{SETTINGS_FILE}, which says what was to be played"])
    try:
        path = run.folder / SCORECARD_FILE
        card = json.loads(path.read_bytes()) if path.exists() else {}
        plan = StoredPlan(run, "marks" in card or any(map(has_new_parts, run.episodes())))
        found.differences += [f"{SETTINGS_FILE}: {p}" for p in plan.contradictions() if p]
        if found.differences:  # The episodes can be held only to a plan that makes sense.
            return found
        planned = dict.fromkeys(plan.episodes())
        found.differences += _second_tries(run, plan)
        _check_scorecard(run, card, plan, found)
    except Exception as error:  # Any value in the files may have been edited.
        return Verification([f"the run's files do not fit together: {_words(error)}"])
    finished = {episode.key for episode in run.digests() if episode.status != "error"}
    found.missing += [f"{_name(key)} has no result" for key in planned if key not in finished]
    found.missing += [] if planned else ["every episode"]
    found.missing += [] if plan.has_earlier_start else _lost_first_tries(run)
    known = {key for key in finished if key in planned and key[1] in plan.setups}
    found.differences += [f"{_name(k)}: the run's plan lacks it" for k in sorted(finished - known)]
    records = run.episodes(lambda episode: episode.key in known)
    is_large = run.path.stat().st_size > _BYTES_WORTH_WORKERS
    with open_executor(None) if is_large else nullcontext() as workers:
        check_all = partial(map_in_order, workers) if workers else map
        for key, is_partial, problem in check_all(_check, map(plan.episode, records)):
            found.earlier += is_partial
            found.replayed += not is_partial
            found.differences += [f"{_name(key)}: {problem}"] if problem else []
            on_episode()
    return found


def _check(episode: StoredEpisode) -> tuple[EpisodeKey, bool, str | None]:
    key = episode_key(episode.record)
    try:
        return key, episode.is_partial, episode.first_difference()
    except Exception as error:
        return key, False, f"it cannot be replayed: {_words(error)}"


def _second_tries(run: Run, plan: StoredPlan) -> Iterator[str]:
    """Only an error makes way for another line, which goes on from its replies, or says not."""
    finished: set[EpisodeKey] = set()
    replies: dict[EpisodeKey, list[Any]] = {}
    for record in all_records(run.path):
        key = episode_key(record)
        before, now = replies.pop(key, []), [turn["reply"] for turn in record["turns"]]
        must_restart = before and is_unrewindable(plan.players[key[0]], plan.setups[key[1]])
        goes_on = now[: len(before)] == before and not must_restart
        if key in finished:
            yield f"{_name(key)}: it has another line after its result"
        elif not (goes_on or record.get("restarted")):
            yield f"{_name(key)}: it was started again after an error, and does not say so"
        if record["status"] != "error":
            finished.add(key)
        elif plan.players[key[0]].reads_prompts and not plan.was_begun_earlier(*key[:2]):
            replies[key] = now if record["usage"].get("requests") else []


def _lost_first_tries(run: Run) -> list[str]:
    """In browser play, each board that was seen has a record, or is still being played."""
    seen = read_description(run.folder / "seen.json").get("boards", ())
    kept = {episode.board_hash.hex() for episode in run.digests()}
    kept |= {path.name.partition(".")[0] for path in run.folder.glob("playing/*.json")}
    return [f"the first try at the board {board}" for board in seen if board not in kept]


def _check_scorecard(run: Run, card: dict[str, Any], plan: StoredPlan, found: Verification) -> None:
    if run.suite is None:
        found.differences += [f"{SCORECARD_FILE}: the run plays no suite"] if card else []
        return
    if not card:
        found.missing.append(SCORECARD_FILE)
        return
    due, text = as_json(run.scorecard()), (run.folder / SCORECARD_FILE).with_suffix(".md")
    if plan.is_earlier:
        due = only(due, card.keys() - {"marks"} | {"standard", "players"})
        for each in (card, due):
            each["players"] = [only(player, _FIGURES) for player in each["players"]]
    elif text.exists():
        problem = difference(text.read_text("utf-8-sig"), run.suite.markdown(card), "the text")
        found.differences += [f"{text.name}: {problem}"] if problem else []
    if problem := difference(card, due, ignored=_REVISED if plan.is_earlier else ()):
        found.differences.append(f"{SCORECARD_FILE}: {problem}")


def _name(key: EpisodeKey) -> str:
    player, label, seed, rollout = key
    return f"{player} on {label}, seed {seed}" + f", rollout {rollout}" * bool(rollout)


def _words(error: Exception) -> str:
    return (str(error) if isinstance(error, UsageError) else describe(error)).rstrip(".")
