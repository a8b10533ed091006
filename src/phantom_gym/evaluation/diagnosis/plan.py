"""Picks the mistakes to diagnose, and works out whom that has to ask, and at what cost."""

import hashlib
import json
import logging
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from numbers import Integral
from typing import Any

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.players import EXACT, NOTE_WRITERS, built_in_name
from phantom_gym.core.record import Record, Turn, calls_of, has_todays_rules
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.core.usage import stored_usage
from phantom_gym.core.verdicts import BAD_MOVES, MISTAKES
from phantom_gym.evaluation.addresses import address_of, safe_settings
from phantom_gym.evaluation.diagnosis.investigation import Investigation
from phantom_gym.evaluation.diagnosis.kept_state import MOST_REPLAYS
from phantom_gym.evaluation.diagnosis.rewind import Mistake, MistakenTurn
from phantom_gym.evaluation.diagnosis.store import ProbeStore
from phantom_gym.evaluation.diagnosis.tracing import Contexts, MissedOrder
from phantom_gym.evaluation.dry_run import count_tokens
from phantom_gym.evaluation.plan import read_settings
from phantom_gym.evaluation.players import NamedPlayer, is_edited, listed, read_players
from phantom_gym.evaluation.settings import MODEL_SETTINGS, RunSettings
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.records import with_facts
from phantom_gym.models.credentials import HIDDEN, scrub
from phantom_gym.runs.diagnoses import Diagnosis, all_diagnoses, diagnosis_folder
from phantom_gym.runs.digest import MEMORY_MARK, episode_key
from phantom_gym.runs.filters import Names, choose_episodes
from phantom_gym.runs.losses import Loss, stored_losses
from phantom_gym.runs.run import Run
from phantom_gym.runs.tables import counted, dollars

_log = logging.getLogger(__name__)

USUAL_LIMIT = 20
_MOST = {"limit": 1_000_000, "repeats": 100}
_LINES_SHOWN = 6


class DiagnosisPlan:
    """`given` holds run settings, which say how requests are sent."""

    def __init__(
        self,
        run: Run,
        players: Any,
        limit: int | None,
        repeats: int,
        only: Names,
        scenarios: Names,
        **given: Any,
    ) -> None:
        limit = None if limit is None else _count("limit", limit)
        self.run, self.repeats = run, _count("repeats", repeats)
        self.settings, self.folder = read_settings(given)[0], diagnosis_folder(run)
        self._described = run.description.get("players", {})
        agents, digests = self._by_name(players), run.digests()
        self.episodes = {digests[n].key for n in choose_episodes(digests, only, scenarios)}
        """The episodes that the filters let through."""
        records = run.episodes(lambda digest: digest.key in self.episodes)
        mistakes, self.notes = select_mistakes(records, limit, self._described)
        self._mistakes = {mistake.key: mistake for mistake in mistakes}
        left, problems = self.undiagnosed(mistakes), []
        self.players: dict[str, NamedPlayer] = {}
        for name in dict.fromkeys(mistake.player for mistake in left if mistake.needs_player):
            if problem := _why_unreachable(name, self._described.get(name, {}), name in agents):
                problems.append(problem)
            else:
                self.players[name] = self._player(name, agents, listed(only))
        self.pending = [m for m in left if m.player in self.players or not m.needs_player]
        """The mistakes that have no diagnosis yet, and whose player can be asked."""
        if problems and not self.pending and len(left) == len(mistakes):
            raise UsageError(one_line(" ".join(problems)))
        self.notes += problems

    def diagnoses(self) -> list[Diagnosis]:
        """The stored diagnoses of its mistakes, in the run's order."""
        stored = (each for each in all_diagnoses(self.run) if each["repeats"] == self.repeats)
        return [each for each in stored if _key(each) in self._mistakes]

    def losses(self) -> list[Loss]:
        """The stored results of its missed orders, in the run's order."""
        stored = {_key(loss): loss for loss in stored_losses(self.run)}
        places = {digest.key: place for place, digest in enumerate(self.run.digests())}
        missed = [m for m in self._mistakes.values() if isinstance(m, MissedOrder)]
        missed.sort(key=lambda order: (places[order.episode], order.place))
        return [stored[order.key] for order in missed if order.key in stored]

    def undiagnosed(self, mistakes: list[Mistake]) -> list[Mistake]:
        done = {*map(_key, self.diagnoses()), *map(_key, stored_losses(self.run))}
        return [mistake for mistake in mistakes if mistake.key not in done]

    def forecast(self) -> str:
        """What a dry run prints: the requests, their likely cost, and each added paragraph."""
        stored = ProbeStore(self.folder).replies
        probes, further = Counter[str](), Counter[str]()
        costs: dict[str, float] = {}
        samples: dict[str, str] = {}
        for mistake in (mistake for mistake in self.pending if mistake.needs_player):
            name, player = mistake.player, self.players[mistake.player]
            if isinstance(mistake, MissedOrder):
                probes[name] += 0
                further[name] += mistake.most_requests
                priced = [(mistake.record["turns"][mistake.turn - 1], "")] * mistake.most_requests
            elif isinstance(mistake, MistakenTurn) and player.reads_prompts:
                investigation = Investigation(mistake, self.repeats)
                requests, searches = investigation.requests, investigation.most_searches
                unsent = [r for r in requests if mistake.request_id(r.name) not in stored]
                probes[name] += len(unsent)
                further[name] += searches + investigation.most_further_repeats
                samples = {r.kind: r.paragraph for r in requests if r.paragraph} | samples
                likely = unsent + requests[:1] * searches
                priced = [(request.moment.recorded, request.paragraph) for request in likely]
            for turn, paragraph in priced if player.price else ():
                costs[name] = costs.get(name, 0.0) + likely_cost(player, turn, paragraph)
        lines = [f"Mistakes to diagnose: {len(self.pending):,}."]
        lines.append(f"Requests to send: {_requests(probes.total(), further.total())}.")
        for name, count in Counter(mistake.player for mistake in self.pending).items():
            needs = "It needs no request"
            if name in probes:
                price = f"about {dollars(costs[name])}" if name in costs else "price unknown"
                needs = f"Requests: {_requests(probes[name], further[name])}; {price}"
            if probes[name] and self.players[name].kind == "function":
                needs += f". Up to {MOST_REPLAYS} of its episodes may also be played again"
            lines.append(f"  {one_line(name)}: {counted(count, 'mistake')}. {needs}.")
        if costs:
            lines.append(
                "A cost counts the probes and the searches, each as long as its turn's own prompt "
                "and reply, with no cache hit. --max-cost limits the spending."
            )
        for kind, paragraph in samples.items():
            shown = paragraph.splitlines()
            more = ["..."] if len(shown) > _LINES_SHOWN else []
            lines += ["", f"A {kind} adds this to its turn's prompt:", *shown[:_LINES_SHOWN], *more]
        return terminal_text("\n".join(lines))

    def _by_name(self, players: Any) -> dict[str, Any]:
        """The user's `players` by their names in the run. A list is named as `evaluate` does."""
        if players is None or (isinstance(players, Mapping | list | tuple) and not players):
            return {}
        if not isinstance(players, Mapping):
            named = read_players(players, self.settings.model_copy(update={"max_cost": None}))
            players = {p.name: p.name if p.kind == "model" else p.agent for p in named}
        known = dict.fromkeys(digest.player for digest in self.run.digests())
        probed = ProbeStore(self.folder).sources
        for name, agent in players.items():
            if name not in known:
                raise UsageError(one_line(unknown("player", name, known)))
            played = self._described.get(name, {}).get("source")
            if callable(agent) and is_edited(played or probed.get(name), agent):
                did = "played" if played else f"answered the probes in {self.folder}"
                raise UsageError(
                    f"{one_line(name)} has changed since it {did}, so the run's mistakes may not "
                    "be its own. Pass the earlier function, or evaluate this one in a new run."
                )
        return dict(players)

    def _player(self, name: str, agents: Mapping[str, Any], only: list[Any]) -> NamedPlayer:
        """The player as it is asked again. `agents` and `only` are what the user named."""
        stored, settings = self._described.get(name, {}), self.settings
        agent = agents.get(name, stored.get("model") or stored.get("built_in", name))
        if isinstance(agent, str) and not built_in_name(agent):
            given = settings.pick(MODEL_SETTINGS)
            given |= {"model": agent} if name in agents or agent in only else {}
            given |= {} if name in self._players_at_base_url() else {"base_url": None}
            settings = _as_played(agent, stored, given, settings.max_cost)
        (player,) = read_players({name: agent}, settings)
        if player.kind == "player":
            raise UsageError(one_line(f"{name} must be a function, and not a Player object."))
        return player

    def _players_at_base_url(self) -> list[str]:
        """Those that played at --base-url, or else all that had an address, or else all."""
        names, named = {name for name, *_ in self.episodes}, scrub(self.settings.base_url or "")
        addresses = {name: str(address_of(self._described.get(name, {})) or "") for name in names}
        served = [name for name in names if addresses[name]]
        there = [name for name in served if addresses[name].rstrip("/") == named.rstrip("/")]
        return there or served or list(names)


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


def likely_cost(player: NamedPlayer, turn: Turn, paragraph: str = "") -> float:
    """What the turn's own request used, and the paragraph, with no cache. 0 without a price."""
    if not player.price:
        return 0.0
    used, added = stored_usage(turn["usage"]), count_tokens(paragraph)
    return player.price.of(used.prompt_tokens + added, used.completion_tokens)


def _requests(probes: int, further: int) -> str:
    rest = f"up to {further:,} for close calls and to search for lost facts"
    detail = f" ({probes:,} probes, and {rest})" if probes else ""
    return f"at most {probes + further:,}{detail}" if further else f"{probes:,}"


def _count(name: str, value: Any) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and 1 <= value <= _MOST[name]):
        raise UsageError(
            f"--{name} must be a whole number from 1 to {_MOST[name]:,}; got {quote(value)}."
        )
    return int(value)


def _why_unreachable(name: str, stored: Mapping[str, Any], is_given: bool) -> str | None:
    kind = stored.get("kind")
    if kind == "player":
        return f"{name} cannot be diagnosed: a Player object reads no prompts."
    built_in = kind != "function" and built_in_name(stored.get("built_in", name))
    if built_in in NOTE_WRITERS and not is_given:
        return f"{name} is left out: it answers no quiz, and errs only where its notes do not fit."
    if is_given or kind == "model" or built_in:
        return None
    what = "a function, which a run cannot store" if kind == "function" else "not described"
    return (
        f"{name} is {what}. To ask it again, pass it in `players` from Python: "
        f"phantom_gym.diagnose(run, players={{{name!r}: ...}})."
    )


def _as_played(
    model: str, stored: Mapping[str, Any], given: Mapping[str, Any], max_cost: float | None
) -> RunSettings:
    """The settings that a model played with. Keys come from the environment or the user."""
    if HIDDEN in str(address_of(stored)) and not address_of(given):
        raise UsageError(one_line(f"The address of {model} held a key. Give it with --base-url."))
    arguments = stored.get("model_args", {})
    kept = {name: value for name, value in arguments.items() if HIDDEN not in repr(value)}
    if left_out := ", ".join(sorted(arguments.keys() - kept.keys() - given["model_args"].keys())):
        advice = f"If {model} needs that, give it again in --model-args."
        _log.warning("%s", one_line(f"The run does not store {left_out}. {advice}"))
    safe = safe_settings(model, {**stored, "model_args": kept}, given)
    sampling = {name: stored.get(name) for name in ("temperature", "max_tokens")}
    return RunSettings.read(max_cost=max_cost, **safe).model_copy(update=sampling)


def _key(result: Mapping[str, Any]) -> tuple[Any, int | str]:
    return episode_key(result), result["order"]["line"] if "order" in result else result["turn"]
