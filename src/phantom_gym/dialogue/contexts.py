"""Stores what a memory system gave at each turn as its change from the turn before.

A context is a list of lines, in which a line that begins with a line break names the role of the
next message. A change lists new lines as text, and runs of old ones as [start, count].
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from phantom_gym.core.memory import Full, System, Window, read_memory, token_count
from phantom_gym.core.record import Change, Record, Remembered
from phantom_gym.dialogue.parsing import Message


def as_lines(context: Sequence[Message]) -> list[str]:
    return [line for m in context for line in (f"\n{m['role']}", *m["content"].split("\n"))]


def as_messages(lines: Sequence[str]) -> list[Message]:
    starts = [place for place, line in enumerate(lines) if line.startswith("\n")]
    return [
        {"role": lines[start][1:], "content": "\n".join(lines[start + 1 : end])}
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False)
    ]


def change_between(old: list[str], new: list[str]) -> Change:
    if old and new[: len(old)] == old:  # Most contexts only grow.
        return [[0, len(old)], *new[len(old) :]]
    places = {line: place for place, line in enumerate(old)}
    change: Change = []
    for line in new:
        run = change[-1] if change else ""
        if isinstance(run, list) and old[sum(run) : sum(run) + 1] == [line]:
            run[1] += 1
        else:
            change.append([places[line], 1] if line in places else line)
    return change


def apply_change(old: list[str], change: Change) -> list[str]:
    new: list[str] = []
    for part in change:
        new += [part] if isinstance(part, str) else old[part[0] : sum(part)]
    return new


def contexts_of(record: Record) -> Iterator[tuple[int, list[str], Remembered]]:
    """Each turn that a memory system gave something for, from 1, with the context's lines."""
    lines: list[str] = []
    for number, turn in enumerate(record["turns"], 1):
        if given := turn.get("memory"):
            lines = apply_change(lines, given["context"])
            yield number, lines, given


def past_sizes(record: Record) -> Iterator[float]:
    """The tokens of the past in each prompt that the player answered, if a record can tell them."""
    mode, turns = read_memory(record["memory"]), record["turns"]
    if isinstance(mode, System):
        for number, lines, given in contexts_of(record):
            if not turns[number - 1].get("automatic"):
                yield token_count("\n".join(chain(lines, *given["found"])))
    elif isinstance(mode, Full | Window):
        # The first turn's text holds the rules too, so it counts as long as the second's.
        texts = [turn["shown"] for turn in (*turns[1:2], *turns[1:])]
        ends, kept = [0.0, *accumulate(map(token_count, texts))], mode.turns_kept
        for place in (place for place, turn in enumerate(turns) if not turn.get("automatic")):
            yield ends[place] - ends[0 if kept is None else max(0, place - kept)]
    elif mode.notepad:
        yield from (token_count(turn["notes"] or "") for turn in turns)
