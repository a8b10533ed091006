"""Deals a board: the story of each crate, and then the reports that tell them all.

A crate's story is drawn in full before it is known whether it ends in an order or a shipment, so
nothing that a report says can mark the crates that will be ordered.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from operator import neg
from random import Random
from typing import NamedTuple

from phantom_gym.core.chance import pick, sample
from phantom_gym.games.night_depot import wordings
from phantom_gym.games.night_depot.plan import AISLES, KINDS, grid_for, plan
from phantom_gym.games.night_depot.stock import Stock

_TOKEN_BYTES = 4
_REPORT_BYTES = 4000
_STAMP_BYTES = len(wordings.dated(10, 0, "") + "\n")
_SHIFT_MINUTES = 7 * 60
_CHECKPOINT = 16
_OTHER_BUSINESS = [(text, wordings.BLANK.findall(text)) for text in wordings.OTHER_BUSINESS]


@dataclass(frozen=True)
class Question:
    """An order with its answer. Reports count from 1, and `age` is in tokens."""

    report: int
    line: str
    kind: str
    age: int
    band: int
    bay: str
    stale: tuple[str, ...]
    """The bays that the crate was in before, and its slip's."""
    needed: tuple[tuple[int, str], ...]
    """The lines that give the answer, each with its report."""


@dataclass(frozen=True)
class Depot:
    aisles: int
    bays: int
    reports: tuple[str, ...]
    """The lines of each report, but for its orders."""
    orders: tuple[Question, ...]

    @cached_property
    def due(self) -> dict[int, list[Question]]:
        """The orders of each report that has any."""
        due: dict[int, list[Question]] = {}
        for order in self.orders:
            due.setdefault(order.report, []).append(order)
        return due

    def stock_at(self, report: int) -> Stock:
        """The true stock once a report has been read, and before its orders are taken out."""
        known = self._checkpoints
        while len(known) <= report // _CHECKPOINT:
            start = (len(known) - 1) * _CHECKPOINT
            known.append(known[-1].after(self._events(start, start + _CHECKPOINT)))
        passed, rest = divmod(report, _CHECKPOINT)
        return known[passed].after(self._events(report - rest, report))

    @cached_property
    def _checkpoints(self) -> list[Stock]:
        return [Stock()]

    def _events(self, start: int, end: int) -> Iterator[wordings.Event]:
        for number in range(start, end):
            orders = [order.line for order in self.due.get(number, ())]
            yield from wordings.events_in("\n".join([*orders, *self.reports[number : number + 1]]))


@dataclass
class _Story:
    kind: str
    band: int
    blanks: dict[str, str] = field(default_factory=dict)
    bays: list[str] = field(default_factory=list)
    """Its slip's bay, and then each that it comes to. The last is the answer."""
    needed: list[tuple[int, str, int]] = field(default_factory=list)
    """The report, the text and the offset in bytes of each needed line, once that is written."""


class _Beat(NamedTuple):
    """An event that is yet to be written. The whole part of `time` is its report, from 0."""

    time: float
    event: str
    story: _Story
    bay: str = ""
    is_needed: bool = False


def deal(rng: Random, reports: int, load: int) -> Depot:
    aisles, bays = grid_for(load)
    places = [f"{aisle}{bay}" for aisle in AISLES[:aisles] for bay in range(1, bays + 1)]
    beats = sorted(_beats(rng, reports, load, places), key=lambda beat: beat.time)
    fillings = _name_things(rng, beats, load, places)
    by_report: list[list[_Beat]] = [[] for _ in range(reports)]
    for beat in beats:
        if beat.time < reports:
            by_report[int(beat.time)].append(beat)
    texts, orders, offset = [], [], 0
    for number, own in enumerate(by_report, 1):
        lines = []
        for line, told in _write_report(rng, number, own, fillings):
            if told and told.event == "order":
                orders.append(_question(told.story, number, line, offset))
            else:
                lines.append(line)
            if told and told.is_needed:
                told.story.needed.append((number, line, offset))
            offset += len(line) + 1
        texts.append("\n".join(lines))
    return Depot(aisles, bays, tuple(texts), tuple(orders))


def _question(story: _Story, report: int, line: str, offset: int) -> Question:
    *stale, bay = story.bays
    age = (offset - story.needed[0][2]) // _TOKEN_BYTES
    needed = tuple(each[:2] for each in story.needed)
    return Question(report, line, story.kind, age, story.band, bay, tuple(stale), needed)


def _beats(rng: Random, reports: int, load: int, places: Sequence[str]) -> Iterator[_Beat]:
    orders, kept, room = plan(reports, load)
    crates_an_order = max(1, min(load, room) / kept)
    ends = [reports - 1]  # The reports in which crates leave, the last first.
    while (earlier := ends[-1] - pick(rng, range(2, 7))) > 0:
        ends.append(earlier)
    leaving = Counter[int]()
    for band, kind in product(sorted(orders, reverse=True), KINDS):
        count = int(orders[band] * crates_an_order + rng.random())
        ordered = set(sample(rng, range(count), orders[band]))
        for index in range(count):
            # The quieter of two draws, so that no report has a great many orders.
            draws = [_stay(rng, band, ends) for _ in range(2)]
            start, end = min(draws, key=lambda stay: leaving[stay[1]])
            leaving[end] += 1
            story = _Story(kind, band)
            yield from _life(rng, story, start + rng.random(), end, places)
            yield _Beat(end + rng.random(), "order" if index in ordered else "shipment", story)


def _stay(rng: Random, band: int, ends: Sequence[int]) -> tuple[int, int]:
    """The reports of a crate's oldest needed line, and of its leaving."""
    age = pick(rng, range(band, min(2 * band, ends[0] + 1)))
    end = pick(rng, range(bisect_right(ends, -age, key=neg)))
    return ends[end] - age, ends[end]


def _life(
    rng: Random, story: _Story, first: float, end: int, places: Sequence[str]
) -> Iterator[_Beat]:
    """A crate's events before it leaves. None is in the report `end`, where it would be a hint."""

    def between(start: float, stop: float) -> float:
        return start + (stop - start) * rng.random()

    def new_bay() -> str:
        while (bay := pick(rng, places)) in story.bays:
            pass
        story.bays.append(bay)
        return bay

    story.blanks["slip"] = new_bay()
    earliest = max(0, first - max(2, (end - first) / 2))
    if story.kind in ("plain", "corrected"):
        yield _Beat(first, "arrival", story, is_needed=True)
        if story.kind == "corrected":
            yield _Beat(between(first, end), "correction", story, new_bay(), True)
    elif story.kind == "moved":
        arrival, *moves = sorted(between(earliest, first) for _ in range(pick(rng, (1, 2, 3, 4))))
        yield _Beat(arrival, "arrival", story)
        yield from (_Beat(time, "move", story, new_bay()) for time in moves)
        yield _Beat(first, "move", story, new_bay(), True)
        if rng.random() < 0.5:
            yield _Beat(between(first, end), "refusal", story, new_bay())
            story.bays.pop()
    elif story.kind == "carried":
        yield _Beat(between(earliest, first), "arrival", story)
        yield _Beat(first, "loading", story, is_needed=True)
        yield _Beat(between(first, end), "towing", story, new_bay(), True)
    else:
        yield _Beat(first, "rule", story, new_bay(), True)
        yield _Beat(between(end - (end - first) / 4, end), "arrival", story, is_needed=True)
        yield _Beat(between(end + 1, end + 3), "lifting", story)


def _name_things(
    rng: Random, beats: Sequence[_Beat], load: int, places: Sequence[str]
) -> dict[str, Sequence[str]]:
    """Fills in each story's blanks, and returns what may fill those of the other business."""
    slips = Counter(beat.story.blanks["slip"] for beat in beats if beat.event == "arrival")
    count = slips.total()
    # A brand comes back only when all have been used, so a crate's name is easy to search for.
    brands = sample(rng, wordings.BRANDS, len(wordings.BRANDS))
    shifts = [pick(rng, range(len(wordings.THINGS))) for _ in brands]
    names = [
        f"{brand} {wordings.THINGS[(shift + lap) % len(wordings.THINGS)]}"
        for lap in range(count // len(brands) + 1)
        for brand, shift in zip(brands, shifts, strict=True)
    ]
    goods = names[:count]
    carts = sample(rng, range(100, 100 + max(900, count)), count)
    suppliers = sample(rng, wordings.SUPPLIERS, load // 2 + 12)
    forklifts = [str(number + 1) for number in range(max(9, *slips.values()))]
    free = {slip: sample(rng, forklifts, uses) for slip, uses in slips.items()}
    ruled: set[str] = set()
    for _, event, story, _, _ in beats:
        blanks = story.blanks
        if "supplier" not in blanks:  # Its first event. No rule but its own may apply to it.
            while (supplier := pick(rng, suppliers)) in ruled:
                pass
            blanks.update(supplier=supplier, goods=goods.pop(), cart=str(carts.pop()))
            blanks["forklift"] = free[blanks["slip"]].pop()
        if event in ("rule", "lifting"):
            ruled ^= {blanks["supplier"]}
    own = {"bay": places, "goods": names, "supplier": suppliers, "forklift": forklifts}
    return {**wordings.FILLINGS, **own}


def _write_report(
    rng: Random, day: int, beats: Sequence[_Beat], fillings: dict[str, Sequence[str]]
) -> Iterator[tuple[str, _Beat | None]]:
    """Its lines in order, each with the event that it tells."""
    entries: list[tuple[float, str, _Beat | None]] = []
    for beat in beats:
        sentence = pick(rng, wordings.EVENTS[beat.event]).format(bay=beat.bay, **beat.story.blanks)
        entries.append((beat.time % 1 + (beat.event == "order"), sentence, beat))
    size = sum(len(sentence) + _STAMP_BYTES for _, sentence, _ in entries)
    for wording, blanks in sample(rng, _OTHER_BUSINESS, len(_OTHER_BUSINESS)):
        sentence = wording.format_map({blank: pick(rng, fillings[blank]) for blank in blanks})
        entries.append((rng.random(), sentence, None))
        if (size := size + len(sentence) + _STAMP_BYTES) > _REPORT_BYTES - 50:
            break
    minute, longest_gap = 0, 2 * _SHIFT_MINUTES / len(entries) - 1
    for _, sentence, told in sorted(entries, key=lambda entry: entry[0]):
        minute += 1 + int(rng.random() * longest_gap)
        yield wordings.dated(day, minute, sentence), told
