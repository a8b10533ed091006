"""Who takes part in a run: built-in players, models, and users' own agents."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.players import (
    BUILT_IN_PLAYERS,
    DEFAULT_PLAYERS,
    NOTE_WRITERS,
    PROMPT_READERS,
    Player,
    built_in_name,
)
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.client import Model
from phantom_gym.models.prices import Price

Kind = Literal["built-in", "model", "player", "function", "agent"]


class NamedPlayer(NamedTuple):
    name: str
    kind: Kind
    agent: Any
    """A built-in player's name, a Model, a Player, a reply function, or a class of agents."""
    model_settings: Mapping[str, Any] = {}
    """For a model: the settings that it is asked with."""

    @property
    def reads_prompts(self) -> bool:
        return self.agent in PROMPT_READERS if self.kind == "built-in" else self.kind != "player"

    @property
    def writes_notes(self) -> bool:
        """Whether it is one of the built-in note-writers."""
        return self.kind == "built-in" and self.agent in NOTE_WRITERS

    @property
    def price(self) -> Price | None:
        return self.agent.price if self.kind == "model" else None


def listed(value: Any) -> list[Any]:
    """One value, several, or names with commas between them, as a list."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    is_many = isinstance(value, Iterable) and not isinstance(value, Player | NamedPlayer)
    return list(value) if is_many else [value]


def default_players(built_in: Iterable[str] = DEFAULT_PLAYERS) -> list[str]:
    """Who plays if nobody is named: LLM_MODEL, or else these."""
    return listed(os.environ.get("LLM_MODEL", "")) or list(built_in)


def read_players(players: Any, settings: RunSettings) -> list[NamedPlayer]:
    """Reads one player, several, or a dict of them by name. None gives the default players."""
    if players is None:
        players = default_players()
    named = (
        players.items() if isinstance(players, Mapping) else [(None, p) for p in listed(players)]
    )
    found: dict[str, NamedPlayer] = {}
    for name, given in named:
        player = given if isinstance(given, NamedPlayer) else make_player(given, settings)
        player = player if name is None else player._replace(name=str(name))
        if player.name in found and not isinstance(given, str):
            raise UsageError(
                f"Two players are called {player.name!r}. Name them in a dict, such as "
                "{'first': one, 'second': other}."
            )
        found.setdefault(player.name, player)
    if not found:
        raise UsageError(f"Name a model, or a built-in player: {', '.join(BUILT_IN_PLAYERS)}.")
    return list(found.values())


def make_player(given: Any, settings: RunSettings) -> NamedPlayer:
    if isinstance(given, str):
        name = given.strip()
        if built_in := built_in_name(name):
            return NamedPlayer(built_in, "built-in", built_in)
        model_settings = settings.shaping("model")
        model = Model(name, **model_settings, needs_usage=settings.max_cost is not None)
        return NamedPlayer(name, "model", model, model_settings)
    label = getattr(given, "name", None)
    name = label if isinstance(label, str) else getattr(given, "__name__", type(given).__name__)
    if isinstance(given, Player):
        return NamedPlayer(name, "player", given)
    if callable(getattr(given, "reply", None)):
        if not isinstance(given, type):
            raise UsageError(f"Each episode needs an agent of its own. Pass the class of {name}.")
        return NamedPlayer(name, "agent", given)
    if callable(given) and not isinstance(given, type):
        return NamedPlayer(name, "function", given)
    raise UsageError(
        "A player is a name, an object with `begin` and `act`, a class with `reply`, or a "
        f"function of messages and tools; got {quote(given)}."
    )
