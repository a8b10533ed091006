"""Who takes part in a run, and whether a user's code has been edited since it played."""

import functools
import hashlib
import inspect
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping
from types import CodeType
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
from phantom_gym.evaluation.settings import MODEL_SETTINGS, RunSettings
from phantom_gym.models.client import Model
from phantom_gym.models.prices import Price


class NamedPlayer(NamedTuple):
    name: str
    kind: Literal["built-in", "model", "player", "function", "agent"]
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

    def at_once(self, settings: RunSettings) -> int:
        """A plain function may keep state, which games side by side would mix."""
        is_plain = self.kind == "function" and not inspect.iscoroutinefunction(self.agent)
        return (settings.concurrency or 1) if is_plain else settings.at_once


def listed(value: Any) -> list[Any]:
    """One value, several, or names with commas between them, as a list."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    is_many = isinstance(value, Iterable) and not isinstance(value, Player | NamedPlayer)
    return list(value) if is_many else [value]


def read_named(given: Any, read: Callable[[Any], Any], plural: str) -> list[Any]:
    """Reads one player or memory, several, or a dict of them by name."""
    pairs = given.items() if isinstance(given, Mapping) else [(None, e) for e in listed(given)]
    found: dict[str, Any] = {}
    for name, each in pairs:
        named = read(each) if name is None else read(each)._replace(name=str(name))
        if found.setdefault(named.name, named) is not named and not isinstance(each, str):
            raise UsageError(
                f"Two {plural} are called {named.name!r}. Name them in a dict, such as "
                "{'first': one, 'second': other}."
            )
    return list(found.values())


def default_players(built_in: Iterable[str] = DEFAULT_PLAYERS) -> list[str]:
    """Who plays if nobody is named: LLM_MODEL, or else these."""
    return listed(os.environ.get("LLM_MODEL", "")) or list(built_in)


def read_players(given: Any, settings: RunSettings) -> list[NamedPlayer]:
    """None gives the default players. One whose spending a cost limit cannot count is refused."""
    given = default_players() if given is None else given
    players = read_named(given, lambda each: make_player(each, settings), "players")
    if not players:
        raise UsageError(f"Name a model, or a built-in player: {', '.join(BUILT_IN_PLAYERS)}.")
    for player in players if settings.max_cost is not None else ():
        if player.kind == "model" and not player.price:
            raise UsageError(
                f"--max-cost needs a price, and none is known for {player.name}. Give it in "
                "dollars a token: --model-args "
                """'{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}'."""
            )
        if player.kind in ("function", "agent"):
            raise UsageError(
                f"max_cost needs a price, and the {player.kind} {player.name} has none. "
                "Leave it out."
            )
    return players


def make_player(given: Any, settings: RunSettings) -> NamedPlayer:
    if isinstance(given, NamedPlayer):
        return given
    if isinstance(given, str):
        name = given.strip()
        if built_in := built_in_name(name):
            return NamedPlayer(built_in, "built-in", built_in)
        model_settings = settings.pick(MODEL_SETTINGS)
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


def source_hash(agent: Any) -> str | None:
    """A hash of its own source text, and of nothing that it calls. None if it is not Python.

    A lambda shares its line with other code, and what was typed at a prompt has no file. Those are
    hashed by their bytecode, which compares only within one version of Python.
    """
    while isinstance(agent, functools.partial):
        agent = agent.func
    agent = inspect.unwrap(agent)
    own = agent if inspect.isroutine(agent) or inspect.isclass(agent) else type(agent)
    if own.__name__ != "<lambda>":
        try:
            return _hash("text", textwrap.dedent(inspect.getsource(own)).strip())
        except (OSError, TypeError):
            pass
    functions = vars(own).values() if inspect.isclass(own) else [own]
    code = [_bytecode(each.__code__) for each in functions if hasattr(each, "__code__")]
    return _hash(sys.implementation.cache_tag, repr(code)) if code else None


def is_edited(stored: str | None, agent: Any) -> bool:
    """Whether the agent differs from the one that had this hash, as far as can be told."""
    now = source_hash(agent)
    if stored is None or now is None:
        return False
    return stored != now and stored.partition(":")[0] == now.partition(":")[0]


def _hash(form: str, text: str) -> str:
    return f"{form}:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"


def _bytecode(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_bytecode(each) for each in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
