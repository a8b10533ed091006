"""Works out whom a diagnosis has to ask, and at what cost. Wrong use is refused before that."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.players import NOTE_WRITERS, built_in_name
from phantom_gym.core.record import Turn
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.core.usage import stored_usage
from phantom_gym.evaluation.addresses import address_of, safe_settings
from phantom_gym.evaluation.diagnosis.investigation import Investigation
from phantom_gym.evaluation.diagnosis.selection import Mistake, select_mistakes
from phantom_gym.evaluation.diagnosis.store import ProbeStore, request_id
from phantom_gym.evaluation.diagnosis.tracing import MissedOrder, Trace
from phantom_gym.evaluation.dry_run import count_tokens
from phantom_gym.evaluation.plan import checked_players
from phantom_gym.evaluation.players import NamedPlayer, listed, read_players
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.evaluation.source_hash import is_edited
from phantom_gym.models.credentials import HIDDEN, load_env_file, scrub
from phantom_gym.runs.diagnoses import Diagnosis, all_diagnoses, diagnosis_folder
from phantom_gym.runs.digest import EpisodeKey, episode_key
from phantom_gym.runs.filters import Names, choose_episodes
from phantom_gym.runs.losses import Loss, stored_losses
from phantom_gym.runs.run import Run
from phantom_gym.runs.tables import counted, dollars

_log = logging.getLogger(__name__)

MOST_REPLAYS = 5
"""How many of a function's episodes are played again, to find out whether it keeps state."""

_MOST = {"limit": 1_000_000, "repeats": 100}
_LINES_SHOWN = 6


@dataclass(frozen=True)
class DiagnosisPlan:
    run: Run
    settings: RunSettings
    repeats: int
    episodes: set[EpisodeKey]
    """The episodes that the filters let through."""
    mistakes: list[Mistake]
    pending: list[Mistake]
    """The mistakes that have no diagnosis yet, and whose player can be asked."""
    players: dict[str, NamedPlayer]
    notes: list[str]

    def diagnoses(self) -> list[Diagnosis]:
        """The stored diagnoses of its mistakes, in the run's order."""
        return _stored(self.run, self.mistakes, self.repeats)

    def losses(self) -> list[Loss]:
        """The stored results of its missed orders, in the run's order."""
        return _stored_losses(self.run, self.mistakes)

    def forecast(self) -> str:
        """What a dry run prints: the requests, their likely cost, and each added paragraph."""
        stored = ProbeStore(diagnosis_folder(self.run)).replies
        probes, further = Counter[str](), Counter[str]()
        costs: dict[str, float] = {}
        samples: dict[str, str] = {}
        for mistake in self.pending:
            name, player = mistake.player, self.players.get(mistake.player)
            if not (player and player.reads_prompts and mistake.needs_player):
                continue
            if isinstance(mistake, MissedOrder):
                trace = Trace(mistake)
                probes[name] += 0
                further[name] += trace.most_requests
                priced = [(mistake.record["turns"][trace.turn - 1], "")] * trace.most_requests
            else:
                investigation = Investigation(mistake, self.repeats)
                requests, searches = investigation.requests, investigation.most_searches
                unsent = [r for r in requests if request_id(mistake.episode, r.name) not in stored]
                probes[name] += len(unsent)
                further[name] += searches + investigation.most_further_repeats
                samples = {r.kind: r.paragraph for r in requests if r.paragraph} | samples
                priced = [
                    (r.moment.recorded, r.paragraph) for r in unsent + requests[:1] * searches
                ]
            for turn, paragraph in priced:
                if (cost := likely_cost(player, turn, paragraph)) is not None:
                    costs[name] = costs.get(name, 0.0) + cost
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


def _requests(probes: int, further: int) -> str:
    detail = (
        f"{probes:,} probes, and up to {further:,} for close calls and to search for lost facts"
    )
    detail = f" ({detail})" if probes else ""
    return f"at most {probes + further:,}{detail}" if further else f"{probes:,}"


def likely_cost(player: NamedPlayer, turn: Turn, paragraph: str = "") -> float | None:
    """What the turn's own request used, and the paragraph, with no cache. None without a price."""
    if not player.price:
        return None
    used, added = stored_usage(turn["usage"]), count_tokens(paragraph)
    return player.price.of(used.prompt_tokens + added, used.completion_tokens)


def plan_diagnosis(
    run: Run,
    players: Any,
    *,
    limit: int | None,
    repeats: int,
    only: Names,
    scenarios: Names,
    **given: Any,
) -> DiagnosisPlan:
    """Plans a diagnosis. `given` holds run settings, which say how requests are sent."""
    limit, repeats = None if limit is None else _count("limit", limit), _count("repeats", repeats)
    load_env_file()
    settings = RunSettings.read(**given)
    agents = _by_name(players, run, settings)
    digests = run.digests()
    episodes = {digests[number].key for number in choose_episodes(digests, only, scenarios)}
    described = run.description.get("players", {})
    records = run.episodes(lambda digest: digest.key in episodes)
    mistakes, notes = select_mistakes(records, limit, described)
    done = [*_stored(run, mistakes, repeats), *_stored_losses(run, mistakes)]
    pending = undiagnosed(mistakes, done)
    chosen = {name: described.get(name, {}) for name, *_ in episodes}
    at_the_address = _players_at(settings.base_url, chosen)
    found, problems = {}, []
    for name in dict.fromkeys(mistake.player for mistake in pending if mistake.needs_player):
        stored = chosen[name]
        if problem := _why_unreachable(name, stored, name in agents):
            problems.append(problem)
            continue
        agent = agents.get(name, stored.get("model") or stored.get("built_in", name))
        own = settings if name in at_the_address else settings.model_copy(update={"base_url": None})
        if isinstance(agent, str) and not built_in_name(agent):
            own = _as_played(agent, stored, own, name in agents or agent in listed(only))
        (found[name],) = checked_players({name: agent}, own)
        if found[name].kind == "player":
            raise UsageError(one_line(f"{name} must be a function, and not a Player object."))
    pending = [each for each in pending if each.player in found or not each.needs_player]
    if problems and not (pending or done):
        raise UsageError(one_line(" ".join(problems)))
    return DiagnosisPlan(
        run, settings, repeats, episodes, mistakes, pending, found, notes + problems
    )


def _count(name: str, value: Any) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and 1 <= value <= _MOST[name]):
        raise UsageError(
            f"--{name} must be a whole number from 1 to {_MOST[name]:,}; got {quote(value)}."
        )
    return int(value)


def _by_name(players: Any, run: Run, settings: RunSettings) -> dict[str, Any]:
    """The user's `players` by their names in the run. A list is named as `evaluate` names it."""
    if players is None or (isinstance(players, Mapping | list | tuple) and not players):
        return {}
    if not isinstance(players, Mapping):
        players = {
            player.name: player.name if player.kind == "model" else player.agent
            for player in read_players(players, settings)
        }
    known = dict.fromkeys(digest.player for digest in run.digests())
    probed = ProbeStore(diagnosis_folder(run)).sources
    for name, agent in players.items():
        if name not in known:
            raise UsageError(one_line(unknown("player", name, known)))
        played = run.description.get("players", {}).get(name, {}).get("source")
        if callable(agent) and is_edited(played or probed.get(name), agent):
            did = "played" if played else f"answered the probes in {diagnosis_folder(run)}"
            raise UsageError(
                f"{one_line(name)} has changed since it {did}, so the run's mistakes may not be "
                "its own. Pass the earlier function, or evaluate this one in a new run."
            )
    return dict(players)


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


def _players_at(base_url: str | None, players: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Whom --base-url is for: those that played there, or else all that had an address, or all."""
    addresses = {
        name: str(address_of(stored) or "").rstrip("/") for name, stored in players.items()
    }
    named = scrub(base_url or "").rstrip("/")
    with_address = [name for name in players if addresses[name]]
    return [name for name in with_address if addresses[name] == named] or with_address or [*players]


def _as_played(
    model: str, stored: Mapping[str, Any], own: RunSettings, is_named: bool
) -> RunSettings:
    """The settings that a model played with. Keys come from the environment or the user."""
    given = own.shaping("model") | ({"model": model} if is_named else {})
    if HIDDEN in str(address_of(stored)) and not address_of(given):
        raise UsageError(one_line(f"The address of {model} held a key. Give it with --base-url."))
    arguments = stored.get("model_args", {})
    kept = {name: value for name, value in arguments.items() if HIDDEN not in repr(value)}
    if left_out := sorted(arguments.keys() - kept.keys() - own.model_args.keys()):
        _log.warning(
            "The run does not store %s. If %s needs that, give it again in --model-args.",
            one_line(", ".join(left_out)),
            one_line(model),
        )
    safe = safe_settings(model, {**stored, "model_args": kept}, given)
    sampling = {name: stored.get(name) for name in ("temperature", "max_tokens")}
    return RunSettings.read(max_cost=own.max_cost, **safe).model_copy(update=sampling)


def undiagnosed(mistakes: list[Mistake], results: Iterable[Mapping[str, Any]]) -> list[Mistake]:
    done = set(map(_key, results))
    return [mistake for mistake in mistakes if mistake.key not in done]


def _stored(run: Run, mistakes: list[Mistake], repeats: int) -> list[Diagnosis]:
    wanted = {mistake.key for mistake in mistakes}
    return [d for d in all_diagnoses(run) if _key(d) in wanted and d["repeats"] == repeats]


def _stored_losses(run: Run, mistakes: list[Mistake]) -> list[Loss]:
    stored = {_key(loss): loss for loss in stored_losses(run)}
    places = {digest.key: place for place, digest in enumerate(run.digests())}
    missed = (each for each in mistakes if isinstance(each, MissedOrder) and each.key in stored)
    return [stored[m.key] for m in sorted(missed, key=lambda m: (places[m.episode], m.place))]


def _key(result: Mapping[str, Any]) -> tuple[EpisodeKey, int | str]:
    return episode_key(result), result["order"]["line"] if "order" in result else result["turn"]
