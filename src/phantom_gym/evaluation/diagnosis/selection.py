"""Picks the mistakes to diagnose."""

import hashlib
import json
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from phantom_gym.core.record import Call, Record, calls_of, has_todays_rules
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.records import BAD_MOVES, with_facts
from phantom_gym.runs.digest import EpisodeKey, episode_key
from phantom_gym.runs.tables import counted


class MistakenTurn(NamedTuple):
    """One bad move. A turn that has several counts once, since a probe asks for a whole reply."""

    record: Record
    turn: int
    """Counted from 1."""
    call: Call
    decisive: bool

    @property
    def player(self) -> str:
        return str(self.record["player"])

    @property
    def episode(self) -> EpisodeKey:
        return episode_key(self.record)


def select_mistakes(records: Iterable[Record], limit: int) -> tuple[list[MistakenTurn], list[str]]:
    """Up to `limit` mistakes for each player and scenario, and notes on what was left out.

    Decisive ones come first, and they take each player and scenario in turn, for an early stop.
    Each mistake has its own fixed place in the draw, so a higher limit only adds to the choice.
    """
    chosen: dict[tuple[str, str], list[MistakenTurn]] = defaultdict(list)
    without_facts: dict[str, None] = {}
    seen = Counter[str]()
    for stored in records:
        if stored["status"] == "error":  # Resuming the run will replace it.
            seen["errors"] += 1
        elif not has_todays_rules(stored):
            seen["outdated"] += 1
        elif (record := with_facts(stored)) is None:
            without_facts[stored["game"]] = None
            seen["mistakes without facts"] += any(_mistakes_in(stored))
        else:
            calls = calls_of(record)
            seen["unplayable replies"] += any(call["verdict"] in MISTAKES for call in calls)
            for mistake in _mistakes_in(record):
                best = chosen[mistake.player, record["scenario"]]
                insort(best, mistake, key=_place_in_draw)
                del best[limit:]
    mistakes = [each for rank in zip_longest(*chosen.values()) for each in rank if each]
    return mistakes, list(_notes(bool(mistakes), list(without_facts), seen))


def _mistakes_in(record: Record) -> Iterator[MistakenTurn]:
    decisive = None if record["status"] == "won" else find_cause(record).decisive
    calls_before = 0
    for number, turn in enumerate(record["turns"], 1):
        found = [
            MistakenTurn(record, number, call, place == decisive)
            for place, call in enumerate(turn["calls"], calls_before)
            if call["verdict"] in BAD_MOVES
        ]
        calls_before += len(turn["calls"])
        if found:
            yield max(found, key=lambda each: (each.decisive, each.call["regret"] or 0.0))


def _place_in_draw(mistake: MistakenTurn) -> tuple[bool, bytes]:
    name = json.dumps([*mistake.episode, mistake.turn])
    return not mistake.decisive, hashlib.sha256(name.encode()).digest()


def _notes(found_any: bool, without_facts: list[str], seen: Counter[str]) -> Iterator[str]:
    if without_facts:
        yield (
            f"These games are left out: {', '.join(without_facts)}. They hide nothing that they "
            "have shown, so there are no facts to ask about."
        )
    if seen["errors"]:
        yield f"Left out {counted(seen['errors'], 'episode')} that ended in an error."
    if seen["outdated"]:
        yield f"Left out {counted(seen['outdated'], 'episode')} of another version of the rules."
    if not found_any and seen["unplayable replies"]:
        yield (
            "There are no mistakes to diagnose, only refused calls and unreadable replies. "
            "`phantom-gym failures` shows those."
        )
    elif not found_any and not seen["mistakes without facts"]:
        yield "There are no mistakes to diagnose."
