"""GRPOTrainer's `environment_factory`: the model calls tools, and keeps the whole history."""

from typing import Any

from phantom_gym.adapters.trl.boards import Boards, Scenarios
from phantom_gym.adapters.trl.tool_methods import tool_method
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.memory import read_memory
from phantom_gym.core.record import Record
from phantom_gym.datasets.splits import Split
from phantom_gym.dialogue.parsing import utf8_safe
from phantom_gym.dialogue.prompts import paragraphs
from phantom_gym.judging.records import record_of_calls

# TRL cannot be told that an episode is over: it goes on for as long as the model calls tools.
_RULE = "Play by calling the tools. A reply without a call ends the game as it stands."
_OVER = "The game is over. Make no more calls."


class Environment:
    """TRL pools these, and offers each public method but `reset` and `get_reward` as a tool."""

    def __init__(self, boards: Boards, observation: str) -> None:
        self._boards = boards
        self._observation = observation
        self._episode: Episode | None = None
        self._shown: list[str] = []

    @property
    def episode(self) -> Episode:
        """The episode under way, for reward functions. It knows the hidden board."""
        if self._episode is None:
            raise UsageError("No episode is under way. Call reset with a row of the dataset.")
        return self._episode

    @property
    def record(self) -> Record:
        """The judged record, with a turn and a credit for each call. TRL keeps the replies."""
        return record_of_calls(self._ended(), self._shown, self._observation)

    def reset(self, **row: Any) -> str:
        self._episode = None  # If the row is wrong, the last episode must not be paid again.
        self._episode = self._boards.dialogue(row).episode
        self._shown = []
        episode = self._episode
        rules = episode.briefing if self._observation == "text" else episode.picture_briefing
        return self._show(rules, _RULE)

    def get_reward(self) -> float:
        return self._ended().outcome().reward

    def _ended(self) -> Episode:
        """A model that stops calling before the end has forfeited."""
        episode = self.episode.fork()
        episode.stop("forfeit")
        return episode

    def _call(self, tool: str, arguments: dict[str, Any]) -> str:
        episode = self.episode.plain
        if episode.done:
            return _OVER
        return self._show(episode.tell(episode.act(tool, **arguments)))

    def _show(self, *news: str) -> str:
        view = self.episode.view()
        board = view.svg if self._observation == "svg" else view.text
        text = paragraphs(*news, board, _OVER if self.episode.done else None)
        self._shown.append(utf8_safe(text))
        return self._shown[-1]


class EnvironmentFactory:
    """A game for TRL's GRPOTrainer, in which the model calls tools and keeps its whole history.

    Pass it as `environment_factory`, and its `dataset()` as `train_dataset`.

    - `scenario` is an id, a scenario file, a game's name, or a list of scenarios of one game.
    - `memory` can only be `full`. For another mode, use `RolloutFunc`.
    - `settings` are the game's options (`reward` is `score` unless you give it),
      `num_train_examples` (2,000), `num_eval_examples` (20), `seed` (0), `observation` (`text` or
      `svg`) and `system_prompt`.
    """

    def __init__(self, scenario: Scenarios, *, memory: str | None = None, **settings: Any) -> None:
        if memory is not None and read_memory(memory).turns_kept is not None:
            raise UsageError(
                "TRL keeps the whole history of an environment_factory, so memory must be full; "
                f"got {quote(memory)}. For other modes, use RolloutFunc or verifiers."
            )
        if str(settings.get("tool_calls") or "native").strip().lower() != "native":
            raise UsageError(
                "An environment_factory takes native tool calls. For text, use RolloutFunc."
            )
        self._boards = Boards(scenario, settings)
        self._observation = (settings.get("observation") or "text").strip().lower()
        self._system_prompt = settings.get("system_prompt")
        game = self._boards.game
        methods = {tool.name: tool_method(tool, Environment._call) for tool in game.tools}
        # TRL logs the reward under this class's name.
        self._class: type[Environment] = type(game.__name__, (Environment,), methods)

    def __call__(self) -> Any:
        return self._class(self._boards, self._observation)

    def dataset(self, split: Split = "train", **options: Any) -> Any:
        """Returns the set `train` or `eval` as a Hugging Face `Dataset`, with a row for each board.

        `options` change the game's options, the sets' sizes or the seed for these rows.
        """
        prompt = [{"role": "user", "content": ""}]  # TRL adds what `reset` returns.
        if self._system_prompt:
            prompt.insert(0, {"role": "system", "content": self._system_prompt})
        return self._boards.dataset(split, options, lambda row: prompt)
