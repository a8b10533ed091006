"""What every suite's scorecard says of a player: how it was asked, what it used, and its standing.

A scorecard is plain JSON, and holds its own words, so that the terminal, Markdown and the report
say the same. docs/bench.md describes each key.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from phantom_gym.core.usage import Usage, total_usage
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.intervals import Estimate
from phantom_gym.runs.statistics import token_counts
from phantom_gym.runs.tables import NOTHING, Table, spending, tokens

Scorecard = Mapping[str, Any]
"""It has `suite`, `standard`, `hash`, `n`, `private_boards`, `caveats` and `players`."""

_WHY_NOT_A_MODEL = {
    "built-in": "it is a built-in program, and no model",
    "player": "a Player reads no prompts, and can keep state of its own",
    "function": "a user's function can keep state of its own, beside the memory",
}


class Figure(TypedDict):
    """An estimate with its 95% interval."""

    mean: float
    low: float | None
    high: float | None
    text: str
    """In words, such as "6.4 (5.9 to 6.8)"."""


def figure(estimate: Estimate, text: str | None = None) -> Figure:
    mean, low, high = estimate
    return Figure(mean=mean, low=low, high=high, text=text or str(estimate))


def figure_text(shown: Figure | None) -> str:
    return NOTHING if shown is None else shown["text"]


def whole_card(
    description: Mapping[str, Any], caveats: list[str], players: list[dict[str, Any]], **own: Any
) -> Scorecard:
    """`caveats` are the run's departures from the suite, and `own` the suite's further keys."""
    for player in players:
        player["standard"] &= not caveats
    return {
        "suite": description["bench"]["suite"],
        "standard": bool(players) and all(player["standard"] for player in players),
        "hash": description["bench"]["hash"],
        "n": description["bench"]["n"],
        **own,
        "private_boards": bool(description["settings"]["seed"]),
        "caveats": caveats,
        "players": players,
    }


def player_card(
    name: str,
    episodes: Sequence[Digest],
    unrecorded: Iterable[Usage],
    description: Mapping[str, Any],
    finished: bool,
    plays_as: str | None = None,
) -> dict[str, Any]:
    """The keys that a player has on every scorecard. `plays_as` is a kind that is standard."""
    stored = description["players"][name]
    kind, arguments = stored["kind"], stored.get("model_args", {})
    models = sorted({model for episode in episodes for model in episode.models})
    caveats = [_WHY_NOT_A_MODEL[kind]] if kind in _WHY_NOT_A_MODEL and not plays_as else []
    if restarts := sum(episode.restarted for episode in episodes):
        caveats.append(f"{restarts} of its episodes were interrupted, and started again")
    caveats += [f"its replies came from several models ({', '.join(models)})"] * (len(models) > 1)
    caveats += [] if finished else ["it has episodes left to play, so its figures may move"]
    usage = total_usage([*(episode.usage for episode in episodes), *unrecorded])
    counts, turns = token_counts(usage, kind), usage.requests - usage.unpriced_requests
    is_counted = turns and counts["completion_tokens"] is not None
    sent = [episode.max_tokens for episode in episodes if episode.max_tokens]
    return {
        "player": name,
        "kind": "agent" if plays_as == "agent" else kind,
        "standard": not caveats,
        "finished": finished,
        "errors": sum(episode.status == "error" for episode in episodes),
        "model_ids": models,
        "reasoning_effort": _reasoning_effort(arguments),
        "max_tokens": min(sent, default=token_limit(stored)),
        "temperature": arguments.get("temperature", stored.get("temperature")),
        "tool_calls": description["settings"]["tool_calls"],
        "system_as_user": any(episode.system_as_user for episode in episodes),
        "model_args": arguments,
        "requests": usage.requests,
        **counts,
        "output_tokens_per_turn": usage.completion_tokens / turns if is_counted else None,
        "reasoning_tokens_per_turn": usage.reasoning_tokens / turns if is_counted else None,
        "cost": usage.cost,
        "unpriced_requests": usage.unpriced_requests,
        "caveats": caveats,
    }


def token_limit(model_settings: Mapping[str, Any]) -> Any:
    """The most tokens that a model's reply may have, or None. `model_args` win over the flag."""
    arguments = model_settings.get("model_args", {})
    limit = arguments.get("max_tokens", model_settings.get("max_tokens"))
    return arguments.get("max_completion_tokens") or limit


def scorecard_title(card: Scorecard) -> str:
    boards = ", private boards" if card["private_boards"] else ""
    standard = "standard" if card["standard"] else "not standard"
    return f"Scorecard: {card['suite']} (hash {card['hash']}{boards}), {standard}"


def scorecard_notes(card: Scorecard) -> list[str]:
    """The warnings, and why results are not standard. Players share a note that they all have."""
    players = card["players"]
    notes = [f"Warning for {p['player']}: {warning}" for p in players for warning in p["warnings"]]
    notes += [
        f"The server of {player['player']} refused a system message, so the rules went into the "
        "first user message."
        for player in players
        if player["system_as_user"]
    ]
    if own := dict.fromkeys(p["memory"] for p in players if p.get("own_spending")):
        notes.append(
            f"Whatever {' or '.join(own)} spends through a client of its own is unknown, and is "
            "in neither the tokens nor the cost."
        )
    if card["caveats"]:
        notes.append(f"The run is not standard: {'; '.join(card['caveats'])}.")
    for caveat in dict.fromkeys(caveat for player in players for caveat in player["caveats"]):
        names = dict.fromkeys(player["player"] for player in players if caveat in player["caveats"])
        notes.append(f"Not standard ({', '.join(names)}): {caveat}.")
    return list(dict.fromkeys(notes))


def settings_table(card: Scorecard, shares: Mapping[str, str]) -> Table:
    """A column for each model or function. `shares` names the suite's own rows, by their keys."""
    players = [player for player in card["players"] if player["kind"] not in ("built-in", "player")]
    columns = [_settings_column(player, shares) for player in players]
    rows = [[name, *(own[name] for own in columns)] for name in (columns[0] if columns else ())]
    return Table("Settings and usage", ["Player", *(p["player"] for p in players)], rows)


def _settings_column(player: Mapping[str, Any], shares: Mapping[str, str]) -> dict[str, str]:
    unset = "provider's default" if player["kind"] == "model" else NOTHING

    def setting(value: Any) -> str:
        return unset if value is None else value if isinstance(value, str) else json.dumps(value)

    return {
        **({"Memory": player["memory"]} if "memory" in player else {}),
        "Model id returned": ", ".join(player["model_ids"]) or NOTHING,
        "Reasoning effort": setting(player["reasoning_effort"]),
        "max_tokens": setting(player["max_tokens"]),
        "Temperature": setting(player["temperature"]),
        "Call form": player["tool_calls"],
        "Model arguments": json.dumps(player["model_args"]) if player["model_args"] else NOTHING,
        "Output tokens a turn": tokens(player["output_tokens_per_turn"]),
        "Reasoning tokens a turn": tokens(player["reasoning_tokens_per_turn"]),
        **{words: f"{player[key]:.0%}" for key, words in shares.items()},
        "Errors": str(player["errors"]),
        "Prompt tokens": tokens(player["prompt_tokens"]),
        "Output tokens": tokens(player["completion_tokens"]),
        "Cost": spending(player["cost"], player["unpriced_requests"]),
    }


def _reasoning_effort(arguments: Mapping[str, Any]) -> Any:
    """LiteLLM's own argument, or else what a provider's says about thinking."""
    body = arguments.get("extra_body")
    given = {**(body if isinstance(body, dict) else {}), **arguments}
    return next(
        (given[name] for name in ("reasoning_effort", "reasoning", "thinking") if name in given),
        None,
    )
