"""`horizon-1`, the suite of `horizon`: how long a memory keeps a fact in Night Depot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from phantom_gym.core.memory import Imported, Own, read_memory
from phantom_gym.core.players import EXACT, Reference
from phantom_gym.core.registry import make
from phantom_gym.core.tools import Action
from phantom_gym.core.usage import Usage
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.dialogue.dialogue import Dialogue, ToolCalls
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.runs.digest import Digest, EpisodeKey
from phantom_gym.runs.suites.retention import (
    YOUNGEST,
    Episodes,
    grouped,
    horizon,
    median_age,
    recall,
)
from phantom_gym.runs.suites.scorecard import (
    Scorecard,
    figure,
    figure_text,
    player_card,
    scorecard_title,
    settings_table,
    whole_card,
)
from phantom_gym.runs.suites.suite import Description, Suite, Task
from phantom_gym.runs.tables import NOTHING, Table, spending, tokens

KINDS = {
    "plain": "plain arrivals",
    "moved": "crates that were moved",
    "corrected": "corrections",
    "carried": "crates on carts",
    "rule": "standing rules",
}
MARKS = ("right", "stale", "unknown", "wrong")
SHARES = {"lost_to_format": "Orders lost to the format"}

_A_WEAK_KIND = 0.1
"""How far below the best kind's recall another's must clearly be, to be named."""

_FEW_ORDERS = 100
"""Below this, finding no fall with age says little: a standard episode has just over this many."""


@dataclass(frozen=True)
class HorizonSuite(Suite):
    game: str

    command = "horizon"
    default_players = (EXACT,)
    compares_memories = True

    @property
    def games(self) -> tuple[str, ...]:
        return (self.game,)

    def tasks(self, games: Sequence[str], memory: str | None) -> list[Task]:
        return [Task(self.game, self.game, {}, memory or "summary:8000")]

    def default_memories(self, player: object) -> tuple[str | None, ...]:
        return ("window:8", "summary:8000", "search:5", "full") if player == EXACT else (None,)

    def fixed_play(self) -> Iterator[Any]:
        yield [self.game, self.episodes, self.first_seed(1)]
        for seed in range(2):
            episode, player = make(self.game, seed), Reference()
            yield episode.game.rules_version, episode.board
            while not episode.done:
                tool, arguments = player.act(episode.view(), None)
                episode.act(tool, **arguments)
            yield episode.game.orders(episode.state), episode.outcome().score
        for memory in ("window:1", "own", "notepad:9", "summary:8000"):
            form: ToolCalls = "text" if memory == "own" else "native"
            dialogue = Dialogue(
                make(self.game, 0, reports=16), read_memory(memory), tool_calls=form
            )
            wrong = [as_reply(dialogue, Action("answer", {"bays": bays})) for bays in ("[]", "7")]
            for reply in [*wrong * 2, *["Hm."] * 4] * 3:
                while dialogue.past.is_waiting:
                    dialogue.give([{"role": "user", "content": "context"}], [["found"], []])
                yield [m["content"] for m in dialogue.messages()], dialogue.tools
                dialogue.reply(reply)

    def scorecard(
        self,
        description: Description,
        digests: Sequence[Digest],
        unrecorded: Mapping[EpisodeKey, Usage],
    ) -> Scorecard:
        cards = [
            _card(
                name,
                label,
                [episode for episode in digests if episode.key[:2] == (name, label)],
                [usage for key, usage in unrecorded.items() if key[:2] == (name, label)],
                description,
            )
            for name in description["players"]
            for label, entry in description["scenarios"].items()
            if name in entry["players"]
        ]
        return whole_card(description, list(self.departures(description)), cards)

    def tables(self, card: Scorecard) -> list[Table]:
        players = card["players"]
        bands = {band["band"]: band["ages"] for p in players for band in p["by_age"]}
        by_age = [{band["band"]: band for band in p["by_age"]} for p in players]
        details = [
            _table("Recall by age, in tokens", players, bands, by_age),
            _table(
                "Recall by kind", players, {k: k for k in KINDS}, [p["by_kind"] for p in players]
            ),
            Table(
                "Answers",
                ["Player", "Memory", *(mark.capitalize() for mark in MARKS)],
                [
                    [p["player"], p["memory"], *(str(p["answers"][m]) for m in MARKS)]
                    for p in players
                ],
            ),
            settings_table(card, SHARES),
        ]
        headlines = [[p["player"], p["memory"], *headline_cells(p)] for p in players]
        return [
            *(table for table in details if table.rows),
            Table(scorecard_title(card), ["Player", "Memory", *HEADLINE_HEADER], headlines),
        ]

    def explanation(self, card: Scorecard) -> list[str]:
        players = card["players"]
        return [
            "Recall is the share of orders that were answered rightly, and the horizon is the age "
            "in tokens at which half are. The context is the mean size of what the memory gave.",
            *(f"{name_of(p, players)} {p['loses']}" for p in players if p["loses"]),
        ]


HEADLINE_HEADER = ("Recall (95%)", "Horizon (95%)", "Context", "Prompt tokens", "Cost")


def headline_cells(card: Mapping[str, Any]) -> list[str]:
    return [
        *(figure_text(card[name]) for name in ("recall", "horizon")),
        *(tokens(card[name]) for name in ("context_tokens", "prompt_tokens")),
        spending(card["cost"], card["unpriced_requests"]),
    ]


def name_of(card: Mapping[str, Any], everyone: Sequence[Mapping[str, Any]]) -> str:
    """A memory's label, with its player's name if there are several players."""
    is_alone = all(other["player"] == card["player"] for other in everyone)
    is_plain = is_alone and card["memory"] != Own.mode
    return str(card["memory"]) if is_plain else f"{card['player']} ({card['memory']})"


def age_text(age: float) -> str:
    return f"{age / 1000:.{int(age < 9_950)}f}k".replace(".0k", "k")


def _card(
    name: str,
    label: str,
    episodes: Sequence[Digest],
    unrecorded: Sequence[Usage],
    description: Description,
) -> dict[str, Any]:
    entry, stored = description["scenarios"][label], description["players"][name]
    scored = [episode for episode in episodes if episode.status != "error"]
    mode = read_memory(entry["prompts"]["memory"])
    is_exact = stored["kind"] == "built-in" and stored.get("built_in", name) == EXACT
    is_agent = isinstance(mode, Own) and stored["kind"] in ("model", "function")
    kind = EXACT if is_exact else "agent" if is_agent else None
    finished = len(scored) >= description["bench"]["n"]
    card = player_card(name, episodes, unrecorded, description, finished, kind)
    orders = [episode.orders for episode in scored]
    marks = Counter(order.mark for own in orders for order in own)
    sizes = [e.context_tokens for e in scored if e.context_tokens is not None]
    warnings = []
    if is_exact and scored and all(episode.is_paraphrased for episode in scored):
        warnings.append(
            f"what {entry['memory']} gave holds none of the game's sentences. exact cannot read a "
            "paraphrase, so this recall says nothing of that memory: play it with a model."
        )
    if overflows := sum(episode.status == "context_overflow" for episode in scored):
        warnings.append(
            f"under {entry['memory']}, {overflows} of {len(scored)} episodes outgrew the model's "
            "context, and their later orders count as unknown."
        )
    lost = sum(episode.passed_orders for episode in scored) / max(1, marks.total())
    verdicts = [dict(zip(VERDICTS, e.verdict_counts, strict=True)) for e in scored]
    refused = sum(own["illegal"] for own in verdicts)
    if lost >= 0.05 or refused > 0.1 * marks.total():
        advice = " Try the other form of --tool-calls, or raise --max-tokens."
        warnings.append(
            f"under {entry['memory']}, {lost:.0%} of the orders were lost to unreadable replies, "
            f"and {refused} calls were refused.{advice if stored['kind'] == 'model' else ''}"
        )
    has_own_code = isinstance(mode, Imported)
    return {
        "player": name,
        "memory": entry["memory"],
        **_recalls(orders, 1000 * entry["recipe"]["reports"]),
        "answers": {mark: marks[mark] for mark in MARKS},
        "context_tokens": round(fmean(sizes)) if sizes else None,
        "episodes": len(scored),
        "entry": label,
        **card,
        "cost": (None if has_own_code else 0.0) if is_exact else card["cost"],
        "own_spending": "unknown" if has_own_code else None,
        "lost_to_format": lost,
        "warnings": warnings,
    }


def _recalls(orders: Episodes, oldest: int) -> dict[str, Any]:
    if not orders:
        return {"recall": None, "horizon": None, "by_age": [], "by_kind": {}, "loses": ""}

    def part(own: Episodes) -> dict[str, Any]:
        return {**figure(recall(own)), "orders": sum(map(len, own))}

    kinds = grouped(orders, lambda order: order.kind)
    figures = {
        "recall": figure(recall(orders)),
        "horizon": _horizon_figure(orders, oldest),
        "by_age": [
            {"band": band, "ages": _band_text(band), "age": median_age(own), **part(own)}
            for band, own in sorted(grouped(orders, lambda order: order.band).items())
        ],
        "by_kind": {kind: part(kinds[kind]) for kind in KINDS if kind in kinds},
    }
    marks = Counter(order.mark for own in orders for order in own if order.mark != "right")
    return figures | {"loses": _what_it_loses(figures, marks, oldest)}


def _band_text(band: int) -> str:
    return "1k" if band == 1 else f"{band}k-{2 * band - 1}k"


def _horizon_figure(orders: Episodes, oldest: int) -> dict[str, Any]:
    found, falls = horizon(orders, oldest)
    is_few = sum(map(len, orders)) < _FEW_ORDERS
    if found is None:
        text = "too few orders to tell" if is_few else "recall does not fall with age"
        return {"mean": None, "low": None, "high": None, "text": text, "falls": False}

    def words(age: float) -> str:
        side = "under " if age <= YOUNGEST else "over " if age >= oldest else ""
        return side + age_text(age)

    text = words(found.mean)
    if found.low is not None and found.high is not None and found.low < found.high:
        text += f" ({words(found.low)} to {words(found.high)})"
    return {**figure(found, text), "falls": falls}


def _what_it_loses(figures: Mapping[str, Any], marks: Counter[str], oldest: int) -> str:
    """The rest of a sentence that begins with the memory's name."""
    whole, reach, kinds = figures["recall"]["mean"], figures["horizon"], figures["by_kind"]
    if not marks:
        return "lost nothing."
    best = max(own["mean"] for own in kinds.values())
    weak = [
        f"{KINDS[kind]} ({own['mean']:.0%} right)"
        for kind, own in kinds.items()
        if (own["mean"] if own["high"] is None else own["high"]) < best - _A_WEAK_KIND
    ]
    if whole <= 0.1:
        what = "loses almost everything"
    elif reach["falls"]:
        last = f"{figures['by_age'][-1]['mean']:.0%} of the oldest are right"
        is_inside = reach["mean"] is not None and reach["mean"] < oldest
        half = f"half are gone by about {age_text(reach['mean'])} tokens" if is_inside else last
        what = f"loses facts as they age: {half}"
        what += f", and it does worst on {', '.join(weak)}" if weak else ""
    else:
        what = f"loses {', '.join(weak) or f'{1 - whole:.0%} of the facts'}"
        is_few = sum(own["orders"] for own in kinds.values()) < _FEW_ORDERS
        what += "" if is_few else ", at any age"
    ((mark, count),) = marks.most_common(1)
    return f"{what}. Of its {marks.total()} misses, {count} were {mark}."


def _table(
    title: str,
    players: Sequence[Mapping[str, Any]],
    columns: Mapping[Any, str],
    figures: Sequence[Mapping[Any, Any]],
) -> Table:
    rows = [
        [
            p["player"],
            p["memory"],
            *(f"{own[c]['mean']:.2f}" if c in own else NOTHING for c in columns),
        ]
        for p, own in zip(players, figures, strict=True)
        if own
    ]
    return Table(title, ["Player", "Memory", *columns.values()], rows)


HORIZON_1 = HorizonSuite(name="horizon-1", hash="f9a2dfab344004b5", episodes=5, game="night-depot")
