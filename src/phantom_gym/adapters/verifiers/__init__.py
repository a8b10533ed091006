"""A game as a verifiers environment, for the classic API (0.3.1) and for the new one (0.4.0)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from phantom_gym.adapters.settings import EnvironmentSettings, with_defaults, word
from phantom_gym.core.errors import UsageError, require_extra

__all__ = ["Listing", "PositionsListing"]


@dataclass(frozen=True)
class Listing:
    """Makes a game into a verifiers environment, for both the classic API and the new one.

    verifiers imports the module that is named after an environment's id. In that module, set
    `load_environment` and `__getattr__` to a listing's `load_environment` and `plugin`, and
    `__all__` to `["Env", "Harness", "Taskset", "load_environment"]`.

    - `game` is the game's name.
    - `defaults` holds the values of settings that the user leaves out.
    - `aliases` maps other names for settings to their usual names.
    """

    game: str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # verifiers' own imports take seconds. They belong to the module's import, not to a load.
        if _has_classic_api():
            import_module("phantom_gym.adapters.verifiers.classic")

    def load_environment(self, **settings: Any) -> Any:
        """Returns the environment for verifiers' classic API.

        `settings` are the game's options (`reward` among them), `scenario`, `num_train_examples`,
        `num_eval_examples`, `seed`, `memory`, `observation`, `tool_calls` and `system_prompt`.
        """
        _require_classic_api(self.game)
        from phantom_gym.adapters.verifiers.classic import DialogueEnv

        return DialogueEnv(EnvironmentSettings(self.game, self._resolve(settings)))

    def plugin(self, name: str) -> type:
        """Returns the class `Env`, `Harness` or `Taskset` for verifiers' new API, by its `name`."""
        if name not in ("Env", "Harness", "Taskset"):
            raise AttributeError(f"the environment {self.game!r} has no attribute {name!r}")
        require_extra("verifiers", "verifiers")
        return self._plugins[name]

    def _resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings under their usual names, with the defaults filled in."""
        settings = dict(given)
        for alias, name in self.aliases.items():
            value = settings.pop(alias, None)
            if value is not None and settings.setdefault(name, value) != value:
                raise UsageError(f"{alias} is another name for {name}. Give one of them.")
        return with_defaults(self.game, settings, self.defaults)

    @cached_property
    def _plugins(self) -> dict[str, type]:
        from phantom_gym.adapters.verifiers import tasksets

        return {
            "Env": tasksets.PlayerEnv,
            "Harness": tasksets.DialogueHarness,
            "Taskset": tasksets.taskset_class(self.game, self.aliases, self._resolve),
        }


class PositionsListing(Listing):
    """A `Listing` of positions: single turns of any game, which are scored by `grade`.

    Here `game` is only the environment's id. The setting `scenario` chooses what is played.
    """

    def load_environment(self, **settings: Any) -> Any:
        """Returns the single-turn environment for verifiers' classic API.

        `settings` are the game's options, `scenario`, `train_boards`, `eval_boards`, `seed`,
        `per_board`, `memory` and `observation`.
        """
        _require_classic_api(self.game)
        from phantom_gym.adapters.verifiers.classic import PositionsEnv
        from phantom_gym.datasets.rows import Positions

        if word(settings, "tool_calls", "text") != "text":
            raise UsageError(f"{self.game} takes replies in text. Leave out tool_calls.")
        return PositionsEnv(Positions(**self._resolve(settings)))

    @cached_property
    def _plugins(self) -> dict[str, type]:
        from phantom_gym.adapters.verifiers import tasksets

        return {
            "Env": tasksets.PlayerEnv,
            "Harness": tasksets.OneReplyHarness,
            "Taskset": tasksets.PositionsTaskset,
        }


def _require_classic_api(environment: str) -> None:
    require_extra("verifiers", "verifiers")
    if not _has_classic_api():
        raise UsageError(
            "load_environment belongs to the classic API, which this verifiers lacks. Run "
            f"`vf-eval {environment} --env.taskset.OPTION VALUE`, or install verifiers==0.3.1."
        )


def _has_classic_api() -> bool:
    return bool(find_spec("verifiers") and find_spec("verifiers.legacy"))
