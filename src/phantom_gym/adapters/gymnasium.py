"""Importing this registers every scenario with Gymnasium, as `phantom_gym/<name>-v0`."""

import ctypes
import json
import multiprocessing
import string
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from random import Random
from types import EllipsisType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Text
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

from phantom_gym.core.drawing import PAPER
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError, quote, unknown
from phantom_gym.core.game import AnyGame
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import (
    ScenarioName,
    check_seed,
    find_scenario,
    game_class,
    game_names,
    make,
)
from phantom_gym.core.scenario import Scenario
from phantom_gym.datasets.splits import TRAINING_SEEDS, Splits
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import utf8_safe
from phantom_gym.dialogue.prompts import paragraphs

__all__ = ["PhantomGymEnv"]

_SAMPLED_REPLIES = 256
_ROOM_FOR_CAPTIONS = 54


class PhantomGymEnv(gymnasium.Env[str, str]):
    """A scenario as a Gymnasium environment, whose observations and actions are text.

    An action is a reply in the game's text form. An observation holds that reply's results and the
    board. An episode's rewards add up to its whole reward, as the option `reward` defines it.

    - `scenario` is a scenario's id, or the path of its file.
    - `render_mode` is `ansi`, `rgb_array` or None.
    - `memory` is a memory mode, as in `Dialogue`. Left out, it is `full`, except that a game with
      levels keeps its notepad. None is the game's own mode.
    - `num_eval_examples` keeps the boards of that many seeds, from 0, for evaluation. A reset
      without a seed never gives one of them.
    - `options` are the game's, as in `make`.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        scenario: ScenarioName,
        render_mode: str | None = None,
        *,
        memory: str | EllipsisType | None = ...,
        num_eval_examples: int = 0,
        **options: Any,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(unknown("render_mode", render_mode, self.metadata["render_modes"]))
        self.render_mode = render_mode
        self.options = options
        """The game's options. If you replace them, the new ones hold from the next reset on."""
        self._scenario = find_scenario(scenario)
        if isinstance(memory, EllipsisType):  # A level means nothing without the bound on notes.
            memory = None if game_class(self._scenario.game).is_ladder else "full"
        self._memory = memory
        self._held_out = num_eval_examples
        self._dialogue: Dialogue | None = None
        self._calls = 0
        self._paid = 0.0
        _splits(self._scenario, plain_json(options), num_eval_examples)
        self.observation_space = AnyText()
        examples = _some_replies(self._scenario, plain_json(options), memory)
        self._replies = self.action_space = ReplySpace(examples)

    @property
    def dialogue(self) -> Dialogue:
        """The episode under way, for its `messages()` and `record()`. It knows the hidden board."""
        if self._dialogue is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._dialogue

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Starts an episode, and returns its first observation and an `info` dict.

        A `seed` gives the board of `make(scenario, seed)`. Without one, a training board is drawn.
        `options` change the game's options for this episode only. The observation begins with the
        rules, which are also in `info["briefing"]`.
        """
        seed = None if seed is None else check_seed(seed)
        if not isinstance(options, Mapping | None):
            raise UsageError(f"options must be a dict of the game's options; got {quote(options)}.")
        super().reset(seed=seed)
        chosen = plain_json({**self.options, **(options or {})})
        splits = _splits(self._scenario, chosen, self._held_out)
        self._replies.examples = _some_replies(self._scenario, chosen, self._memory)
        split = "eval"  # An evaluation seed always gives its own board.
        if seed is None:
            split, seed = "train", int(self.np_random.integers(TRAINING_SEEDS, 2 * TRAINING_SEEDS))
        row = {"split": split, "scenario": self._scenario.id, "seed": seed}
        self._dialogue = Dialogue(splits.episode(row), self._memory, tool_calls="text")
        self._calls, self._paid = 0, 0.0
        briefing, board = (message["content"] for message in self._dialogue.messages())
        return paragraphs(briefing, board), {"briefing": briefing}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Plays one reply, and returns `(observation, reward, terminated, truncated, info)`.

        `truncated` is true when the steps have run out. `info` holds the game's own `step_reward`,
        and at the end also `status`, `score` and `metrics`. Under `reward="referee"` the last step
        pays the whole reward, and `info["credit"]` holds each step's credit, from -1 to 0.
        """
        dialogue = self.dialogue
        if not isinstance(action, str):
            example = self.action_space.sample()
            raise UsageError(f"An action is text, such as {example!r}; got {quote(action)}.")
        was_over, episode = dialogue.done, dialogue.episode
        turn = len(dialogue.turns_as_played)  # Automatic turns may follow this one.
        dialogue.reply(str(action))
        steps = episode.plain.steps_after(self._calls)
        self._calls += len(steps)
        step_reward = float(sum(step.reward for step in steps))
        info: dict[str, Any] = {"step_reward": step_reward}
        reward = step_reward if episode.game.step_rewards_sum else 0.0
        if episode.is_refereed:
            reward, info["credit"] = 0.0, 0.0 if was_over else dialogue.credits[turn]
        paid = self._paid + reward
        if episode.done:
            outcome = dialogue.outcome()
            reward, paid = outcome.reward - self._paid, outcome.reward
            # A vector environment types each array by its first value, so all are floats.
            metrics = {name: float(value) for name, value in outcome.metrics.items()}
            info |= {"status": episode.status, "score": float(outcome.score), "metrics": metrics}
        self._paid = paid
        truncated = episode.status == "truncated"
        shown = utf8_safe(dialogue.news)[-MAX_TEXT_BYTES:]
        return shown, reward, episode.done and not truncated, truncated, info

    def render(self) -> Any:
        """Returns the board as text for `ansi`, as an RGB array for `rgb_array`, or else None."""
        if self.render_mode is None:
            return None
        episode = self.dialogue.episode
        return episode.view().text if self.render_mode == "ansi" else _frame(episode)


@lru_cache(maxsize=64)
def _splits(scenario: Scenario, options_json: str, held_out: int) -> Splits:
    """Shared between environments, so that the held-out boards are made once."""
    return Splits(scenario, json.loads(options_json), num_eval_examples=held_out)


def _frame(episode: Episode) -> Any:
    """Captions come and go, but a video's frames must have one size. A larger picture shrinks."""
    from PIL import Image

    from phantom_gym.core.png import to_image

    frame = Image.new("RGB", _frame_size(episode.game), PAPER)
    picture = to_image(episode.view().drawing())
    picture.thumbnail(frame.size)
    frame.paste(picture)
    return np.array(frame)


@lru_cache(maxsize=64)
def _frame_size(game: AnyGame) -> tuple[int, int]:
    opening = game.observe(game.start(game.generate(0))).drawing()
    return opening.width, opening.height + _ROOM_FOR_CAPTIONS


@lru_cache(maxsize=64)
def _some_replies(scenario: Scenario, options_json: str, memory: str | None) -> tuple[str, ...]:
    """The random player's opening moves."""
    dialogue = Dialogue(make(scenario, **json.loads(options_json)), memory, tool_calls="text")
    game, view, rng = dialogue.episode.game, dialogue.episode.view(), Random(0)
    notes = "" if dialogue.memory.notepad else None
    actions = (game.random_action(view, rng) for _ in range(_SAMPLED_REPLIES))
    return tuple(sorted({game.reply_form.write(action, notes) for action in actions}))


class AnyText(Text):
    """Any string up to a limit. Boards hold emoji, and models write what they like."""

    def __init__(self) -> None:
        super().__init__(MAX_TEXT_BYTES, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_length={self.max_length})"


class ReplySpace(AnyText):
    """Any reply. A sample is a readable one, since random characters would only forfeit."""

    def __init__(self, examples: Iterable[str]) -> None:
        super().__init__()
        self.examples = tuple(examples)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None:
            return super().sample(mask, probability)
        return self.examples[self.np_random.integers(len(self.examples))]


class _SharedTexts(Sequence[str]):
    """Decodes on each read.

    AsyncVectorEnv reads its shared memory once, and then hands out copies of what it read. That
    suits an array, which is a live view, but Gymnasium's own Text would stay as it was at first.
    """

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(_SharedTexts(self._buffers[index]))
        size, content = self._buffers[index]
        return ctypes.string_at(content, size.value).decode()

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> tuple[Any, ...]:
    most_bytes = 4 * space.max_length
    return tuple((ctx.RawValue("q"), ctx.RawArray("c", most_bytes)) for _ in range(n))


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, value: str, shared_memory: Any) -> None:
    size, content = shared_memory[index]
    encoded = value.encode()
    content.raw, size.value = encoded, len(encoded)


def _register(game: str) -> None:
    try:
        for scenario in game_class(game).scenarios:
            gymnasium.register(
                f"phantom_gym/{scenario.id}-v0",
                entry_point=f"{__name__}:PhantomGymEnv",
                kwargs={"scenario": scenario.id},
            )
    except (UsageError, gymnasium.error.Error) as error:  # Another package's game is broken.
        warnings.warn(f"{game} is not registered with Gymnasium. {error}", stacklevel=1)


for _game in game_names():
    _register(_game)
