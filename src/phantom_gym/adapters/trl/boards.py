"""The rows of a trainer's dataset, and the dialogue of each."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from phantom_gym.adapters.settings import EnvironmentSettings
from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import ScenarioName, configure
from phantom_gym.datasets.splits import Split, Splits
from phantom_gym.dialogue.dialogue import Dialogue

Scenarios = ScenarioName | Iterable[ScenarioName]

_ROW_KEYS = ("split", "scenario", "seed", "options")
_SIZES = ("num_train_examples", "num_eval_examples", "seed")


class BoardRows:
    """A game's rows. Each names its own options, so that one dataset can mix difficulties."""

    def __init__(self, scenario: Scenarios, settings: Mapping[str, Any]) -> None:
        scenarios = list(Splits(scenario).scenarios.values())
        if str(settings.get("observation")).strip().lower() == "image":
            raise UsageError(
                "With TRL, observation must be text or svg. For images, use verifiers."
            )
        self._game = scenarios[0].game
        self._given = {"reward": "score", **settings, "scenario": scenarios}
        self._by_options = {"{}": EnvironmentSettings(self._game, self._given)}
        self.game = self._by_options["{}"].game

    def dataset(
        self, split: Split, options: Mapping[str, Any], prompt: Callable[[dict[str, Any]], Any]
    ) -> Any:
        require_extra("trl", "datasets")
        from datasets import Dataset

        splits = self._by_options["{}"].splits
        for scenario in splits.scenarios.values():  # Refuses settings that a row cannot change.
            configure(scenario, splits.options | {n: options[n] for n in options.keys() - _SIZES})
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
