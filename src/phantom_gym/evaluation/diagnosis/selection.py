"""Picks the mistakes to diagnose."""

import hashlib
import json
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from phantom_gym.core.players import EXACT
from phantom_gym.core.record import Record, calls_of, has_todays_rules
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.evaluation.diagnosis.rewind import Mistake, MistakenTurn
from phantom_gym.evaluation.diagnosis.tracing import Contexts, MissedOrder
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.records import BAD_MOVES, with_facts
from phantom_gym.runs.digest import MEMORY_MARK
from phantom_gym.runs.tables import counted

USUAL_LIMIT = 20


def select_mistakes(
    records: Iterable[Record], limit: int | None, players: Mapping[str, Mapping[str, Any]]
) -> tuple[list[Mistake], list[str]]:
    """Up to `limit` mistakes for each player, scenario and memory, and notes on what was left out.

    With no limit it takes every missed order that costs no request, and the usual number of others.
    Decisive ones come first, and they take each player and scenario in turn, for an early stop.
    Each mistake has its own fixed place in the draw, so a higher limit only adds to the choice.
    """
    chosen: dict[tuple[str, ...], list[Mistake]] = defaultdict(list)
    without_facts: dict[str, None] = {}
    seen = Counter[str]()

    def offer(mistake: Mistake, most: int | None) -> None:
        record = mistake.record
        label = record.get("entry", "").partition(MEMORY_MARK)[2]
        best = chosen[mistake.player, record["scenario"], label]
        insort(best, mistake, key=_place_in_draw)
        del best[most or len(best) :]

    for stored in records:
        if stored["status"] == "error":  # Resuming the run will replace it.
            seen["errors"] += 1
        elif not has_todays_rules(stored):
            seen["outdated"] += 1
        elif "orders" in stored:
            player = players.get(name := str(stored["player"]), {})
            is_exact = player.get("kind") == "built-in" and player.get("built_in", name) == EXACT
            contexts = Contexts(stored, is_exact)
            most = limit or (USUAL_LIMIT if contexts.needs_reader else None)
            for place, order in enumerate(stored["orders"]):
                if order["mark"] != "right":
                    offer(MissedOrder(contexts, place), most)
        elif (record := with_facts(stored)) is None:
            without_facts[stored["game"]] = None
            seen["mistakes without facts"] += any(_mistakes_in(stored))
        else:
            calls = calls_of(record)
            seen["unplayable replies"] += any(call["verdict"] in MISTAKES for call in calls)
            for mistake in _mistakes_in(record):
                offer(mistake, limit or USUAL_LIMIT)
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


def _place_in_draw(mistake: Mistake) -> tuple[bool, bytes]:
    name = json.dumps([*mistake.episode, mistake.key[1]])
    is_decisive = isinstance(mistake, MistakenTurn) and mistake.decisive
    return not is_decisive, hashlib.sha256(name.encode()).digest()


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
