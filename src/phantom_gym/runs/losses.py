"""Where the facts of a run's missed orders were lost: the stored form, and how it is told."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NotRequired, TypedDict, TypeVar, cast

from phantom_gym.core.results import Order
from phantom_gym.runs.diagnoses import Diagnosis, LostBy, diagnosis_folder, read_lines
from phantom_gym.runs.digest import MEMORY_MARK, episode_key
from phantom_gym.runs.run import Run
from phantom_gym.runs.tables import Table, counted

LOSSES_FILE = "orders.jsonl"

LOSERS: dict[LostBy | None, str] = {
    "context": "the context lost a needed fact, or never took it in",
    "search": "the search did not return a needed fact",
    "model": "the prompt held all that was needed, and the player did not use it",
    None: "the record cannot tell where the fact was lost",
}
_MARKS = ("stale", "unknown", "wrong")


class Write(TypedDict):
    """The change of a context that lost a line, between the prompts of two turns."""

    before: int
    after: int
    was_held: bool
    """False if the context never took the line in."""
    called_llm: bool
    notes_cut: bool


class ContextProbe(TypedDict):
    """The order, asked again with the context of some turn."""

    turn: int
    given: list[int]
    """The reports that were added, for the order's other lines."""
    reply: str | dict[str, Any]
    held: bool | None
    """Whether the answer was right. None if it could not be read."""


class Loss(TypedDict):
    """What `diagnose` finds for one missed order. docs/diagnose.md describes each key."""

    player: str
    scenario: str
    entry: NotRequired[str]
    seed: int
    rollout: int
    turn: int | None
    cause: None
    facts: list[Any]
    memory: str
    order: Order
    lost_by: LostBy | None
    lost_at: int | None
    line: str | None
    write: Write | None
    found: list[str]
    probes: list[ContextProbe]


Result = TypeVar("Result", Loss, Diagnosis)


def stored_losses(run: Run) -> Iterator[Loss]:
    """In the order written. A later one for the same order replaces an earlier one."""
    return read_lines(diagnosis_folder(run) / LOSSES_FILE, _checked)


def _checked(line: dict[str, Any]) -> Loss:
    loss = cast(Loss, line)
    if not (Loss.__required_keys__ <= line.keys() and loss["lost_by"] in LOSERS):
        raise ValueError("not a loss")
    hash((episode_key(loss), loss["memory"], loss["order"]["line"], story(loss)))
    return loss


def by_memory(results: Iterable[Result]) -> dict[str, list[Result]]:
    """By the player's name and the memory's label."""
    groups = defaultdict(list)
    for result in results:
        label = result.get("entry", "").partition(MEMORY_MARK)[2] or result["memory"]
        groups[f"{result['player']} with {label}"].append(result)
    return groups


def loss_table(losses: Iterable[Loss]) -> Table:
    rows = []
    for name, own in by_memory(losses).items():
        counts = Counter[str | None](
            key for loss in own for key in (loss["lost_by"], loss["order"]["mark"])
        )
        rows.append([name, str(len(own)), *(str(counts[key]) for key in (*LOSERS, *_MARKS))])
    losers = [f"By {name}" if name else "Untraced" for name in LOSERS]
    return Table("Missed orders", ["Player", "Missed", *losers, *map(str.title, _MARKS)], rows)


def main_loser(results: Sequence[Result], noun: str) -> tuple[str, Result]:
    """A sentence on what lost the most of one memory's facts, and an example of it."""
    ((loser, count),) = Counter(result.get("lost_by") for result in results).most_common(1)
    own = [result for result in results if result.get("lost_by") == loser]
    writes: list[Any] = [each.get("write") or {} for each in own]
    summaries = [each for each, write in zip(own, writes, strict=True) if write.get("called_llm")]
    how = f" ({len(summaries)} in a write that called its llm: a summary)" if summaries else ""
    sentence = f"in {count} of {counted(len(results), noun)}, {LOSERS[loser]}{how}."
    return sentence, (summaries or own)[0]


def story(loss: Loss) -> str:
    """The order, its answer, and what became of its lines. It can hold a memory's own text."""
    order, write = loss["order"], loss["write"]
    opening = (
        f'Report {order["report"]} asked "{order["line"]}" The crate was in {order["bay"]}, and '
        f"the answer was {order['answer'] or 'null'} ({order['mark']})."
    )
    if write:
        how = "lost" if write["was_held"] else "never took in"
        kind = "called the memory's llm (a summary)" if write["called_llm"] else "called no llm"
        kind = "was cut by the notes' limit" if write["notes_cut"] else kind
        where = f"At report {loss['lost_at']}, in a write that {kind}, the context {how}"
        return f'{opening} {where} "{loss["line"]}"'
    if loss["lost_by"] == "search":
        found = " ".join(f'"{text[:200]}"' for text in loss["found"][:10]) or "nothing."
        return f'{opening} It needed "{loss["line"]}" The search returned {found}'
    if loss["lost_by"] == "model":
        needed = " ".join(f'"{each["line"]}"' for each in order["needed"])
        return f"{opening} The prompt held the facts of {needed}"
    if loss["turn"] is None:
        return f"{opening} The game had stopped before that report."
    if loss["probes"]:
        return f"{opening} The player's replies to the probes could not be read."
    return f"{opening} The player keeps its own memory, so it cannot be rewound."
