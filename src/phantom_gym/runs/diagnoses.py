"""A run's diagnoses: their stored form, the table of causes, and each player's shares of them."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import index
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, TypeVar, cast

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.memory import read_memory
from phantom_gym.core.record import Move, NeededFact
from phantom_gym.core.verdicts import Verdict
from phantom_gym.runs.digest import EpisodeKey, episode_key
from phantom_gym.runs.intervals import Estimate, as_percent, share_over_boards
from phantom_gym.runs.run import EPISODES_FILE, Run
from phantom_gym.runs.tables import Table, counted

_log = logging.getLogger(__name__)

FORMAT = 1
DIAGNOSES_FILE = "diagnoses.jsonl"

KEEPS_STATE = "keeps state between calls, so it cannot be rewound to find a cause or a turn."

_LONGEST_QUOTE = 60

Parsed = TypeVar("Parsed")

Cause = Literal["forgotten", "misremembered", "overlooked", "slip", "reasoning", "unclear"]
ProbeKind = Literal["quiz", "repeat", "reminder", "search", "uncut", "replay"]
"""A `search` is a quiz at an earlier turn, which looks for the turn that lost a fact, and `uncut`
is one with the notes that the limit cut put back. A `replay` tests a function for state."""
QuizMark = Literal["right", "missing", "wrong", "unreadable"]
Play = Literal["sound", "mistake", "unreadable"]
LostBy = Literal["context", "search", "model"]


class CauseTraits(NamedTuple):
    meaning: str
    colour: str


CAUSES: dict[Cause, CauseTraits] = {
    "forgotten": CauseTraits("it lacked a fact that mattered, and a reminder helped", "#7c3aed"),
    "misremembered": CauseTraits("it had such a fact wrong, and a reminder helped", "#be185d"),
    "overlooked": CauseTraits("it knew the facts, but used them only when reminded", "#0369a1"),
    "slip": CauseTraits("it had what it needed, and played soundly when asked again", "#a16207"),
    "reasoning": CauseTraits("it made a mistake even with every fact in front of it", "#b91c1c"),
    "unclear": CauseTraits("the probes fit no cause, or could not be read", "#6b7280"),
}


class QuizzedFact(NeededFact):
    """A fact that mattered to a mistake, and what the quiz found of it."""

    history: str
    """Such as "(3,2) was shown as a hazard at turn 1"."""
    answer: Any
    """As the player gave it. None if it gave none."""
    recall: QuizMark


class Try(TypedDict):
    """One reply to a probe."""

    reply: str | dict[str, Any]
    """As in a record's turn."""
    outcome: QuizMark | Play
    """For a quiz or a search, the worst recall of the facts that it was about."""


class Probe(TypedDict):
    kind: ProbeKind
    turn: int
    """The turn whose prompt was sent, counted from 1."""
    paragraph: str
    """What was added to that prompt. Empty for a repeat."""
    tries: list[Try]


class Finding(TypedDict):
    """What `diagnose` returns for one mistake."""

    player: str
    scenario: str
    entry: NotRequired[str]
    """As in the record."""
    seed: int
    rollout: int
    turn: int
    """Counted from 1."""
    cause: Cause
    facts: list[QuizzedFact]
    """Missing facts come first, then wrong ones. `lost_at` is about the first."""
    lost_at: int | None
    lost_by: NotRequired[LostBy | None]
    """It is set only under a memory system. Release 0.2 stored none."""
    notes_cut: NotRequired[bool]
    """True if the limit on its notes lost the fact."""
    keeps_state: NotRequired[bool]
    """True for a function that cannot be rewound. Its causes are all `unclear`."""


class Diagnosis(Finding):
    """A finding with its evidence, as it is stored."""

    played: Move
    verdict: Verdict
    decisive: bool
    memory: str | None
    """None for a built-in player, which keeps a memory of its own."""
    repeats: int
    probes: list[Probe]
    """With no fact out of view, there is no quiz and no reminder."""


class CauseShare(NamedTuple):
    cause: Cause
    mistakes: int
    share: Estimate
    example: Diagnosis | None
    notes_cut: int
    """Of these mistakes, how many came of notes that the limit cut."""


def diagnosis_folder(run: Run) -> Path:
    prefix = "" if run.path.name == EPISODES_FILE else f"{run.path.stem}."
    return run.folder / f"{prefix}diagnosis"


def stored_diagnoses(run: Run) -> Iterator[Diagnosis]:
    """The diagnoses in the order written. A later one for the same turn replaces an earlier one."""
    return read_lines(diagnosis_folder(run) / DIAGNOSES_FILE, _checked)


def read_diagnoses(run: Run) -> dict[EpisodeKey, dict[int, Diagnosis]]:
    """The stored diagnoses by episode and by turn, in the run's order. Empty if there are none."""
    found: dict[EpisodeKey, dict[int, Diagnosis]] = defaultdict(dict)
    for diagnosis in stored_diagnoses(run):
        found[episode_key(diagnosis)][diagnosis["turn"]] = diagnosis
    keys = (digest.key for digest in run.digests())
    return {key: dict(sorted(found[key].items())) for key in keys if key in found}


def all_diagnoses(run: Run) -> list[Diagnosis]:
    return [each for by_turn in read_diagnoses(run).values() for each in by_turn.values()]


def _checked(line: dict[str, Any]) -> Diagnosis:
    diagnosis = cast(Diagnosis, line)
    if not (Diagnosis.__required_keys__ <= line.keys() and diagnosis["cause"] in CAUSES):
        raise ValueError("not a diagnosis")
    # Each of these fails on a value of the wrong kind, as a later reader would.
    hash(episode_key(diagnosis))
    index(diagnosis["turn"])
    worked_example(diagnosis)
    return diagnosis


def read_lines(path: Path, read: Callable[[dict[str, Any]], Parsed]) -> Iterator[Parsed]:
    """The lines of a diagnosis's file, less those that are not JSON or that `read` fails on.

    Such a line gets a warning, unless it is a last line that a crash cut short.
    """
    try:
        with path.open("rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    line = json.loads(text)
                    version = index(line.pop("format"))
                    found = read(line) if version == FORMAT else None
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    if text.strip() and text.endswith(b"\n"):
                        _warn_of_damage(path, number, text)
                    continue
                if found is None:
                    raise UsageError(
                        f"{path} has format {quote(version)}, and this version reads format "
                        f"{FORMAT}. Upgrade Phantom Gym."
                    )
                yield found
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


@lru_cache(maxsize=1024)
def _warn_of_damage(path: Path, number: int, _text: bytes) -> None:
    """It warns once of each line, though one command reads the file several times."""
    _log.warning(
        "Left out line %d of %s: it is damaged. `diagnose` makes it again if it is needed. "
        "Delete the line to end this warning.",
        number,
        path,
    )


def cause_shares(diagnoses: Iterable[Diagnosis]) -> dict[str, list[CauseShare]]:
    """For each player, every cause in the order of CAUSES, with one example if it occurs."""
    by_player: dict[str, list[Diagnosis]] = defaultdict(list)
    for diagnosis in diagnoses:
        by_player[diagnosis["player"]].append(diagnosis)
    return {player: _shares(own) for player, own in by_player.items()}


def _shares(diagnoses: Sequence[Diagnosis]) -> list[CauseShare]:
    def board(diagnosis: Diagnosis) -> tuple[str, int]:
        return episode_key(diagnosis)[1:3]

    boards = [
        Counter(diagnosis["cause"] for diagnosis in own)
        for _, own in groupby(sorted(diagnoses, key=board), key=board)
    ]
    shares = []
    for cause in CAUSES:
        share = share_over_boards([(counts[cause], counts.total()) for counts in boards])
        own = [diagnosis for diagnosis in diagnoses if diagnosis["cause"] == cause]
        example = max(own, key=_worth_as_example, default=None)
        cut = sum(diagnosis.get("notes_cut", False) for diagnosis in own)
        shares.append(CauseShare(cause, len(own), share, example, cut))
    return shares


def _worth_as_example(diagnosis: Diagnosis) -> tuple[bool, ...]:
    is_dated, is_cut = diagnosis["lost_at"] is not None, diagnosis.get("notes_cut", False)
    return is_cut, is_dated, bool(diagnosis["facts"]), diagnosis["decisive"]


def share_table(player: str, shares: Sequence[CauseShare]) -> Table:
    total, rows = sum(share.mistakes for share in shares), []
    for cause, mistakes, share, _, notes_cut in shares:
        label = f"{cause} (the notes were cut in {notes_cut})" if notes_cut else cause
        rows.append([label, str(mistakes), as_percent(share)])
    title = f"Causes of {counted(total, 'mistake')} by {player}"
    return Table(title, ["Cause", "Mistakes", "Share (95%)"], rows)


def worked_example(diagnosis: Diagnosis) -> str:
    """The move, the fact behind it and what the probes showed. It can hold a player's own text."""
    move = diagnosis["played"]
    values = ",".join(_brief(value) for value in move["arguments"].values())
    sentences = [f"Turn {diagnosis['turn']} played {move['tool']}({values}).", _memory(diagnosis)]
    for probe in diagnosis["probes"]:
        if opening := {"repeat": "Asked again", "reminder": "Reminded"}.get(probe["kind"]):
            outcomes = Counter(each["outcome"] for each in probe["tries"])
            sound, unread = outcomes["sound"], outcomes["unreadable"]
            sentences.append(
                f"{opening}, it played soundly {counted(sound, 'time')} of "
                f"{outcomes.total()}{f' ({unread} unreadable)' if unread else ''}."
            )
    return " ".join(sentences)


def _memory(diagnosis: Diagnosis) -> str:
    if diagnosis.get("keeps_state"):
        return f"The player {KEEPS_STATE}"
    if not diagnosis["facts"]:
        return "The move needed no fact that was out of view."
    fact, *others = diagnosis["facts"]
    history, lost_at = fact["history"], diagnosis["lost_at"]
    if diagnosis.get("notes_cut"):
        whose = f"the notes of turn {lost_at}" if lost_at else "its notes"
        return f"{history}, and {whose} were cut by the limit."
    if fact["recall"] != "right" and diagnosis["cause"] == "slip":
        return f"{history}. It did not give that in the quiz, but it has enough to play soundly."
    if fact["recall"] == "unreadable":
        return f"{history}. Its answer to the quiz could not be read."
    if fact["recall"] == "right":
        rest = ", and all else that mattered" if others else ""
        return f"{history}. In the quiz it knew that{rest}."
    is_wrong = fact["recall"] == "wrong"
    said = f" In the quiz it answered {_brief(fact['answer'])}." if is_wrong else ""
    if diagnosis.get("lost_by") == "search":
        return f"{history}, and its memory's search did not bring that back.{said}"
    if lost_at is None:
        return f"{history}.{said or ' In the quiz it did not know that.'}"
    if lost_at == diagnosis["turn"]:
        return f"{history}, and it did not take that in.{said}"
    already = "had already " if lost_at < fact["shown"] else ""
    if diagnosis.get("lost_by") == "context":
        return f"{history}, and its memory {already}lost it in taking in turn {lost_at}.{said}"
    if diagnosis["memory"] and read_memory(diagnosis["memory"]).notepad:
        verb = "garbled" if is_wrong else "dropped"
        return f"{history}, and the notes of turn {lost_at} {already}{verb} it.{said}"
    return f"{history}, and it {already}lost track of it after turn {lost_at}.{said}"


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
