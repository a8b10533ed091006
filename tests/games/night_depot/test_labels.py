"""No wrong label: the text alone gives every answer, by exactly the lines that are said to."""

import itertools
import re
from collections import Counter
from statistics import fmean

import pytest

import phantom_gym
from phantom_gym.games.night_depot import exact, wordings
from tests.games.night_depot.clerk import Clerk
from tests.games.night_depot.support import NAME, told, user
from tests.support.golden import assert_golden, playthrough

QUICK = [(8, 60), (21, 40), (128, 60), (64, 110)]
ALL = [*QUICK, (128, 27), (128, 190), (300, 60), (1024, 1000), (4096, 60)]
KINDS = ("plain", "moved", "corrected", "carried", "rule")


def answers_of(texts):
    clerk = Clerk()
    return [bay for text in texts for bay in clerk.read(text)]


@pytest.mark.parametrize(
    ("shapes", "wanted"), [(QUICK, 400), pytest.param(ALL, 10_000, marks=pytest.mark.slow)]
)
def test_a_reader_of_the_briefing_gets_every_order_right(shapes, wanted):
    count = 0
    for seed in itertools.count():
        for reports, load in shapes:
            texts, orders = told(seed, reports, load)
            assert answers_of(texts) == [order["bay"] for order in orders]
            count += len(orders)
        if count >= wanted:
            break


@pytest.mark.parametrize(
    ("seeds", "reports"), [(1, 24), pytest.param(3, 128, marks=pytest.mark.slow)]
)
def test_the_needed_lines_are_enough_and_none_can_be_spared(seeds, reports):
    for seed in range(seeds):
        texts, orders = told(seed, reports)
        lines = [line for text in texts for line in text.splitlines()]
        lines = [line for line in lines if re.search("crate|[Cc]art", line)]
        for order in orders:
            needed = [each["line"] for each in order["needed"]]
            assert answers_of([*needed, order["line"]]) == [order["bay"]]
            until = lines[: lines.index(order["line"]) + 1]
            for line in needed:
                assert answers_of(other for other in until if other != line)[-1] != order["bay"]


def test_an_order_has_the_age_and_the_band_of_its_oldest_needed_line():
    texts, orders = told(0)
    whole = "\n".join(texts)
    for order in orders:
        oldest = order["needed"][0]
        tokens = (whole.index(order["line"]) - whole.index(oldest["line"])) / 4
        assert order["age"] == pytest.approx(tokens, rel=0.02, abs=10)  # Headings do not count.
        assert order["band"] <= order["report"] - oldest["report"] < 2 * order["band"]
        for each in order["needed"]:
            assert each["line"] in texts[each["report"] - 1]
            assert each["report"] < order["report"]


def test_each_band_has_three_orders_of_each_kind_and_longer_episodes_keep_the_rate():
    counts = Counter((order["band"], order["kind"]) for order in told(0)[1])
    assert counts == dict.fromkeys(itertools.product([2**n for n in range(7)], KINDS), 3)
    counts = Counter(order["band"] for order in told(0, 256, 100)[1])
    assert counts == {2**n: 30 for n in range(8)}


def test_nothing_is_named_twice():
    events = wordings.events_in("\n".join(told(0, 300, 300)[0]))
    arrivals = [event for event in events if event.kind == "arrival"]
    carts = [event.cart for event in events if event.kind == "loading"]
    assert len(arrivals) > 1000
    assert len({event.goods for event in arrivals}) == len(arrivals)
    assert len({(event.forklift, event.slip) for event in arrivals}) == len(arrivals)
    assert len(set(carts)) == len(carts)
    assert len({event[:2] for event in events}) == len(events)
    assert events == sorted(events)
    names = wordings.SUPPLIERS
    assert len(set(names)) == len(names)


def test_a_rule_decides_one_crate_and_is_lifted_before_its_supplier_has_another():
    in_force = {}
    for event in wordings.events_in("\n".join(told(0, 300, 300)[0])):
        if event.kind == "rule":
            assert event.supplier not in in_force
            in_force[event.supplier] = 0
        elif event.kind == "arrival" and event.supplier in in_force:
            in_force[event.supplier] += 1
        elif event.kind == "lifting":
            assert in_force.pop(event.supplier) == 1


def test_every_wording_is_read_as_what_it_is_and_nothing_else():
    blanks = {"goods": "Kelona hinges", "supplier": "Northworks", "forklift": "3"}
    blanks |= {"slip": "F12", "bay": "E8", "cart": "126"}
    for kind, own in wordings.EVENTS.items():
        assert len(set(own)) >= 6
        for wording in own:
            line = wordings.dated(12, 75, wording.format(**blanks))
            filled = {name: blanks[name] for name in wordings.BLANK.findall(wording)}
            assert wordings.events_in(line) == [wordings.Event(12, 75, kind, line, **filled)]
    blanks |= {name: words[-1] for name, words in wordings.FILLINGS.items()}
    for wording in wordings.OTHER_BUSINESS:
        line = wordings.dated(1, 0, wording.format(**blanks))
        assert exact.has_sentences(line)
        assert not wordings.events_in(line)


def test_the_sizes_at_the_defaults():
    texts, orders = told(0)
    assert all(800 < len(text.encode()) / 4 < 1100 for text in texts)
    assert 25 <= len({order["report"] for order in orders}) <= 38
    lines = "\n".join(texts).splitlines()
    assert len(wordings.events_in("\n".join(lines))) < len(lines) / 4
    assert len(phantom_gym.make(NAME).briefing) / 4 < 650
    summaries = [exact.summarise(user(*texts[:end])) for end in range(48, 80, 8)]
    assert 1700 < fmean(map(len, summaries)) / 4 < 2500


@pytest.mark.parametrize(("reports", "load"), [(128, 30), (128, 60), (128, 180), (400, 60)])
def test_the_load_is_about_the_crates_in_the_depot_in_mid_episode(reports, load):
    board = phantom_gym.make(NAME, reports=reports, load=load).native_board
    middle = range(reports * 2 // 5, reports * 3 // 5, 4)
    assert fmean(len(board.stock_at(at).crates) for at in middle) == pytest.approx(load, rel=0.2)


def test_golden():
    assert_golden(NAME, playthrough(NAME, 0, reports=8))
