"""Memories with one planted fault each, and scripted readers for them. They are programs.

A memory logs, in `lost`, the report at whose `add` each line of the game left its context.
"""

import json
import re
from functools import partial
from random import Random

import phantom_gym
from phantom_gym.games.night_depot import exact
from phantom_gym.games.night_depot.stock import Crate, Stock
from phantom_gym.games.night_depot.wordings import Event, events_in
from tests.support.memories import DEPOT


class Keeping:
    def __init__(self, lost):
        self.lost, self.events, self.report = lost, [], 0

    def add(self, messages):
        self.report += 1
        self.events += events_in(messages[0]["content"])
        kept = self.harmed()
        self.lost |= {event.line: self.report for event in set(self.events) - set(kept)}
        self.events = kept

    def harmed(self):
        return self.events

    def context(self):
        return "\n".join(event.line for event in self.events)


class Wiped(Keeping):
    def harmed(self):
        return [] if self.report == 11 else self.events


class Dropping(Keeping):
    """Every fourth report, a flawless summary then loses a tenth of its lines."""

    def harmed(self):
        if self.report % 4:
            return self.events
        live = Stock().after(self.events).live_events()
        return [event for event in live if Random(f"{event} {self.report}").random() > 0.1]


class Stale(Keeping):
    """Every tenth report, the copy of four reports before overwrites it."""

    def harmed(self):
        if self.report % 10 == 6:
            self.copy = list(self.events)
        return self.copy if self.report % 10 == 0 else self.events


class Paraphrasing(Dropping):
    """Holds only the last report in the game's words."""

    def context(self):
        return "\n".join(e.line if e.day == self.report else _reworded(e) for e in self.events)


class Merging:
    """Holds only where each crate is, and every fourth report it forgets a quarter of them."""

    def __init__(self, lost):
        self.lost, self.stock, self.report = lost, Stock(), 0

    def add(self, messages):
        self.report += 1
        self.stock = self.stock.after(events_in(messages[0]["content"]))
        for goods in list(self.stock.crates) if self.report % 4 == 0 else ():
            if Random(f"{goods} {self.report}").random() < 0.25:
                self.lost |= {e.line: self.report for e in self.stock.crates.pop(goods).events}

    def context(self):
        places = {goods: (crate.bay, crate.alias) for goods, crate in self.stock.crates.items()}
        rules = [_reworded(rule) for rule in self.stock.rules.values()]
        return "\n".join([*rules, f"Places after day {self.report}: {json.dumps(places)}"])


class Missing:
    """Its search returns all that it was told, less a third of the lines."""

    def __init__(self, lost):
        self.lost, self.lines = lost, []

    def add(self, messages):
        for event in events_in(messages[0]["content"]):
            if event.kind == "lifting" or Random(event.line).random() > 1 / 3:
                self.lines.append(event.line)
            else:
                self.lost[event.line] = None

    def search(self, query):
        return self.lines


def _reworded(event):
    return f"Noted {json.dumps(event._replace(line=''))}"


def understanding(messages, tools=()):
    """Reads the game's sentences, and those of `Paraphrasing` and `Merging`."""
    text = "\n".join(message["content"] for message in messages[1:])
    noted = [Event(*json.loads(found)) for found in re.findall(r"Noted (\[.*\])", text)]
    events = events_in(text)
    orders = [e for e in events if e.kind == "order" and e.day == max(events).day]
    told = sorted({*noted, *events} - {*orders})
    day, places = next(iter(re.findall(r"Places after day (\d+): (.*)", text)), (0, "{}"))
    stock = Stock().after(event for event in told if event.day <= int(day))
    for goods, (bay, alias) in json.loads(places).items():
        stock.crates[goods] = Crate(bay, (), alias and tuple(alias))
    stock = stock.after(event for event in told if event.day > int(day))
    return json.dumps(
        {"tool": "answer", "arguments": {"bays": [stock.bay_of(o.goods) for o in orders]}}
    )


def ignoring(messages, tools=()):
    count = len(json.loads(exact.reply(messages))["arguments"]["bays"])
    return json.dumps({"tool": "answer", "arguments": {"bays": [None] * count}})


PLANTED = {
    "One wipe": (Wiped, "exact", "context"),
    "A summary that drops lines": (Dropping, "exact", "context"),
    "A stale copy that overwrites a newer one": (Stale, "exact", "context"),
    "A search that misses": (Missing, "exact", "search"),
    "A player that ignores its context": (Keeping, ignoring, "model"),
    "A paraphrase that drops lines": (Paraphrasing, understanding, "context"),
    "A table of places that drops crates": (Merging, understanding, "context"),
}


def marked(fault, boards, seed, reports, **settings):
    """For each missed order, whether `lost_by` is right and whether `lost_at` is."""
    (memory, player, loser), lost = PLANTED[fault], {}
    players = {"clerk": player}
    run = phantom_gym.evaluate(
        players, DEPOT, boards, seed=seed, options={"reports": reports},
        memory=partial(memory, lost), **settings,
    )  # fmt: skip
    results = phantom_gym.diagnose(run, players, limit=10_000)
    assert len(results) == sum(o["mark"] != "right" for r in run.episodes() for o in r["orders"])
    for result in results:
        order = result["order"]
        logged = (lost.get(each["line"]) for each in order["needed"])
        truth = min((at for at in logged if at and at < order["report"]), default=None)
        if loser == "context" and truth is None:  # It obeyed a rule whose lifting was lost.
            truth = lost.get(result["line"], -1)
        yield result["lost_by"] == loser, result["lost_at"] == truth
