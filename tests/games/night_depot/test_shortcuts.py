"""No shortcut: nothing but memory scores, and each kind of order catches its own fault."""

import json
import math
import re
from collections import Counter, defaultdict
from statistics import fmean

import pytest

import phantom_gym
from phantom_gym.audit.audit import play_policy, policies
from phantom_gym.games.night_depot import exact, wordings
from tests.games.night_depot.support import NAME, told, user

KINDS = {"plain", "moved", "corrected", "carried", "rule"}
BAY = r"\b[A-Z]\d+\b"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def guesses(text):
    """What each rule of thumb answers to this report's orders, by the rule's name."""
    events, bays = wordings.events_in(text), re.findall(BAY, text)
    orders = [event for event in events if event.kind == "order"]
    lists = {
        "first": bays,
        "last": bays[::-1],
        "commonest": [Counter(bays).most_common(1)[0][0]] * len(orders),
        "one bay": ["A1"] * len(orders),
    }
    for kind in wordings.EVENTS:
        lists[kind] = [event.bay or event.slip for event in events if event.kind == kind]
    placed = [event for event in events if event.bay or event.slip]
    for order in orders:
        words = set(order.goods.split())
        like = max(placed, key=lambda e: len(words & set(e.goods.split())), default=order)
        lists.setdefault("likest goods", []).append(like.bay or like.slip)
    return {name: [*own, *[None] * len(orders)][: len(orders)] for name, own in lists.items()}


@pytest.mark.parametrize("seeds", [4, slow(100)])
def test_without_memory_no_rule_scores(seeds):
    right, count = Counter(), 0
    for seed in range(seeds):
        texts, orders = told(seed)
        count += len(orders)
        for report in {order["report"] for order in orders}:
            truth = [order["bay"] for order in orders if order["report"] == report]
            for name, bays in guesses(texts[report - 1]).items():
                right[name] += sum(map(lambda a, b: a == b, bays, truth))
    print({name: round(hits / count, 4) for name, hits in right.items()})
    assert 0 < max(right.values()) <= 0.03 * count


def test_the_audits_policies_without_memory_do_not_score():
    scores = defaultdict(list)
    for seed in range(3):
        start = phantom_gym.make(NAME, seed)
        for entry, policy in policies(start).items():
            if entry.form == "memoryless" or entry.policy == "trust the slips":
                dialogue = phantom_gym.Dialogue(start.fork(), "own")
                play_policy(dialogue, policy)
                scores[entry.policy].append(dialogue.outcome().score)
    assert scores.pop("trust the slips") == [0.2] * 3
    assert len(scores) == 3
    assert max(map(fmean, scores.values())) <= 0.03


def crates_of(texts):
    """For each crate: its stay in reports, all that its lines show, and whether it was ordered."""
    features, aliases, since = defaultdict(set), {}, {}
    for text in texts:
        lines = text.splitlines()
        for event in wordings.events_in(text):
            alias = event.forklift, event.slip, event.cart
            goods = event.goods or aliases.get(alias)
            if event.kind in ("arrival", "loading"):
                aliases[alias] = goods
            if event.kind in ("order", "shipment"):
                stay = event.day - since[goods]
                yield stay.bit_length(), features.pop(goods), event.kind == "order"
            elif goods:
                since.setdefault(goods, event.day)
                place = 4 * lines.index(event.line) // len(lines)
                own = {f"{event.kind} in quarter {place}", f"{event.kind} in {event.day // 16}"}
                own |= {f"{event.kind} at hour {event.minute // 60}", f"day {event.day % 4}"}
                words = re.findall(r"\w+", event.line.partition(": ")[2])
                own |= {f"{event.kind} says {word}" for word in words}
                features[goods] |= own | {f"{event.kind} length {len(event.line) // 10}"}


def chance_of_ranking_well(crates):
    """Learns from half which crates are ordered, and ranks the rest among those of like stay.

    Returns the area under the ROC curve, and its standard error if the ranks were random.
    """
    learn, test = crates[: len(crates) // 2], crates[len(crates) // 2 :]
    base = {stay: fmean(c[2] for c in learn if c[0] == stay) for stay in {c[0] for c in learn}}
    excess, seen = Counter(), Counter()
    for stay, features, is_ordered in learn:
        seen.update(features)
        excess.update(dict.fromkeys(features, is_ordered - base[stay]))
    wins = pairs = variance = 0
    for stay in base:
        scores = ([], [])
        for _, features, is_ordered in (crate for crate in test if crate[0] == stay):
            scores[is_ordered].append(sum(excess[f] / (seen[f] + 20) for f in features))
        others, ordered = map(len, scores)
        wins += sum((a > b) + (a == b) / 2 for a in scores[True] for b in scores[False])
        pairs += others * ordered
        variance += others * ordered * (others + ordered + 1) / 12
    return wins / pairs, math.sqrt(variance) / pairs


@pytest.mark.parametrize("seeds", [6, slow(150)])
def test_wording_and_position_do_not_tell_which_crates_will_be_ordered(seeds):
    crates = [crate for seed in range(seeds) for crate in crates_of(told(seed)[0])]
    area, error = chance_of_ranking_well(crates)
    print(len(crates), area, error)
    assert abs(area - 0.5) < 3 * error
    # The same test finds a mark that is on just a third of the ordered crates.
    marked = [
        (stay, features | {"mark"} if is_ordered and place % 3 == 0 else features, is_ordered)
        for place, (stay, features, is_ordered) in enumerate(crates)
    ]
    assert chance_of_ranking_well(marked)[0] > 0.5 + 3 * error


def recall(texts, orders, keep):
    """The share right of each kind, if `keep(memory, report)` gives the next memory."""
    memory, answers = "", []
    for text in texts:
        answers += json.loads(exact.reply(user(memory, text), []))["arguments"].get("bays", [])
        memory = keep(memory, text)
    marks = defaultdict(list)
    for order, answer in zip(orders, answers, strict=True):
        marks[order["kind"]].append(answer == order["bay"])
    return {kind: fmean(own) for kind, own in marks.items()}


def flawless(memory, text):
    return exact.summarise(user(memory, text))


def ignoring(*kinds):
    def keep(memory, text):
        lines = [event.line for event in wordings.events_in(text) if event.kind not in kinds]
        return flawless(memory, "\n".join(lines))

    return keep


@pytest.mark.parametrize(
    ("kind", "lost"),
    [("moved", "move"), ("corrected", "correction"), ("carried", "towing"), ("rule", "rule")],
)
def test_a_kind_fails_under_its_own_fault_and_the_others_do_not(kind, lost):
    assert recall(*told(0), ignoring(lost)) == dict.fromkeys(KINDS, 1) | {kind: 0}


def test_plain_orders_fail_once_their_line_is_dropped_for_its_age():
    def keep(memory, text):
        today = int(text.split()[1])
        events = wordings.events_in(flawless(memory, text))
        return "\n".join(event.line for event in events if today - event.day < 7)

    assert recall(*told(0), keep)["plain"] == pytest.approx(3 / 7)  # The bands up to 7 reports.


def test_a_memory_that_takes_a_refused_move_for_a_move_fails_moved_orders():
    def keep(memory, text):
        for event in wordings.events_in(text):
            if event.kind == "refusal":
                move = wordings.EVENTS["move"][0].format(**event._asdict())
                text = text.replace(event.line, wordings.dated(event.day, event.minute, move))
        return flawless(memory, text)

    shares = recall(*told(0), keep)
    assert 0.2 < shares.pop("moved") < 0.8
    assert set(shares.values()) == {1}


@pytest.mark.parametrize(("reports", "load"), [(400, 60), slow(4096, 60), slow(600, 500)])
def test_every_kind_holds_through_a_summary_after_each_report(reports, load):
    sizes = []

    def keep(memory, text):
        sizes.append(len(kept := flawless(memory, text)) / 4)
        return kept

    assert recall(*told(1, reports, load), keep) == dict.fromkeys(KINDS, 1)
    assert max(sizes) < 55 * load
    assert sizes[-1] < 300  # Only the last rules, which there was no report left to lift.
