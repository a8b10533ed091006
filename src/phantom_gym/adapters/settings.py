"""An environment's settings and its rows, checked alike for verifiers, Inspect and TRL."""

import dataclasses
import json
import threading
from collections.abc import Callable, Mapping
from typing import Any

from phantom_gym.core.errors import UsageError, quote, require_extra, unknown
from phantom_gym.core.memory import memory_choices, read_memory
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import game_class
from phantom_gym.datasets.splits import SPLITS, Scenarios, Split, Splits
from phantom_gym.dialogue.dialogue import Dialogue

SETTINGS = {
    "scenario": "Scenario ids or files, comma-separated. By default, all of the game's.",
    "num_train_examples": "The size of the training set.",
    "num_eval_examples": "The size of the evaluation set.",
    "seed": "The seed of the first evaluation board.",
    "memory": f"{memory_choices()}. By default, the game's own.",
    "observation": "How the board is shown: text, svg or image.",
    "tool_calls": "native, or text for a model without tool calls.",
    "system_prompt": "Text that goes before the briefing.",
}
_SPLIT_SETTINGS = ("num_train_examples", "num_eval_examples", "seed")
_DIALOGUE_SETTINGS = ("memory", "observation", "tool_calls", "system_prompt")

_ROW_KEYS = ("split", "scenario", "seed", "options")


def described_settings(game: str) -> dict[str, str]:
    """All that the game's environment takes, each with its description."""
    options = dataclasses.fields(game_class(game).options_type)
    return SETTINGS | {field.name: field.metadata.get("description", "") for field in options}


def word(settings: Mapping[str, Any], name: str, default: str) -> str:
    """A setting that is one of a few words, in any letter case."""
    return str(settings.get(name) or default).strip().lower()


def with_defaults(
    game: str, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """A default holds only where neither the user nor a scenario file has a say."""
    missing = {name: value for name, value in defaults.items() if given.get(name) is None}
    if "reward" in missing:
        scenarios = Splits(given.get("scenario") or game).scenarios.values()
        if any("reward" in scenario.options for scenario in scenarios):
            del missing["reward"]
    return {**given, **missing}


class EnvironmentSettings:
    """An environment's sets of boards, and the dialogue for each row.

    Whatever is wrong with `given` raises UsageError here, before a model is called.
    """

    def __init__(self, game: str, given: Mapping[str, Any]) -> None:
        known = described_settings(game)
        for name in given:
            if name not in known:
                raise UsageError(unknown("option", name, known))
        chosen = {name: given[name] for name in SETTINGS if given.get(name) is not None}
        if not isinstance(chosen.get("system_prompt", ""), str):
            raise UsageError(f"system_prompt must be text; got {quote(chosen['system_prompt'])}.")
        self.game = game_class(game)
        self.splits = Splits(
            chosen.get("scenario", game),
            {name: value for name, value in given.items() if name not in SETTINGS},
            **{name: chosen[name] for name in _SPLIT_SETTINGS if name in chosen},
        )
        self._dialogue = {name: chosen[name] for name in _DIALOGUE_SETTINGS if name in chosen}
        self._making = threading.Lock()
        if not any(self.splits.sizes[split] for split in SPLITS):
            raise UsageError("num_train_examples and num_eval_examples are both 0. Raise one.")
        for index, scenario in enumerate(self.splits.scenarios.values()):
            if scenario.game != game:
                raise UsageError(
                    f"The scenario {scenario.id!r} belongs to {scenario.game}, not to {game}. "
                    f"Load the environment {scenario.game}, or choose another scenario."
                )
            self.dialogue(self.splits.row("eval", index))

    def dialogue(self, row: Mapping[str, Any]) -> Dialogue:
        # Rollouts start in many threads at once, and one of them should make the held-out boards.
        with self._making:
            return Dialogue(self.splits.episode(row), **self._dialogue)


class BoardRows:
    """A game's rows for TRL. Each names its own options, so one dataset can mix difficulties."""

    def __init__(self, scenario: Scenarios, settings: Mapping[str, Any]) -> None:
        scenarios = list(Splits(scenario).scenarios.values())
        if word(settings, "observation", "text") == "image":
            raise UsageError(
                "With TRL, observation must be text or svg. For images, use verifiers."
            )
        self._game = scenarios[0].game
        given = {**settings, "scenario": scenarios}
        self._given = with_defaults(self._game, given, {"reward": "score"})
        self._by_options = {"{}": EnvironmentSettings(self._game, self._given)}
        self._splits = splits = self._by_options["{}"].splits
        self.game = splits.episode(splits.row("eval", 0)).game
        self.own_memory = read_memory(self.game.default_memory)

    def dataset(
        self, split: Split, options: Mapping[str, Any], prompt: Callable[[dict[str, Any]], Any]
    ) -> Any:
        require_extra("trl", "datasets")
        from datasets import Dataset

        changed = {name: options[name] for name in options.keys() - _SPLIT_SETTINGS}
        # This refuses the settings that a row cannot change, such as memory.
        Splits(self._given["scenario"], self._splits.options | changed)
        options_json = plain_json(options)
        splits = self._settings_with(options_json).splits
        rows = [{**row, "options": options_json} for row in splits.rows(split)]
        if split == "train":
            splits.hold_out()
        return Dataset.from_list([{"prompt": prompt(row), **row} for row in rows])

    def dialogue(self, row: object) -> Dialogue:
        if not isinstance(row, Mapping) or any(row.get(key) is None for key in _ROW_KEYS):
            raise UsageError(
                "This row does not say which board to play. Give the trainer the datasets that "
                f".dataset() makes, with the columns prompt, {', '.join(_ROW_KEYS)} as they are."
            )
        return self._settings_with(row["options"]).dialogue(row)

    def _settings_with(self, options_json: str) -> EnvironmentSettings:
        if options_json not in self._by_options:
            self._by_options[options_json] = EnvironmentSettings(
                self._game, self._given | json.loads(options_json)
            )
        return self._by_options[options_json]
