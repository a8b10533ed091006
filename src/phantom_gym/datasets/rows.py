"""The rows that a board gives: the board itself, demonstrations on it, or its positions."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import ScenarioName, make
from phantom_gym.datasets.grading import write_notes
from phantom_gym.datasets.splits import (
    MAX_EXAMPLES,
    MAX_PER_BOARD,
    PER_BOARD,
    Split,
    Splits,
    check_count,
)
from phantom_gym.datasets.turns import SampledTurn, follow, pick_turns
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message

_BOARDS_TRIED = 20
_BOARDS_TRIED_AT_A_LEVEL = 3


@dataclass(frozen=True)
class RowFormat:
    """What is written for a board. `dialogue` holds the Dialogue's arguments, such as `memory`."""

    demonstrations: bool = False
    dialogue: Mapping[str, Any] = field(default_factory=dict)
    positions_per_board: int = 0

    @property
    def is_plain_text(self) -> bool:
        """Whether no message holds a picture or a native call."""
        words = {str(value).strip().lower() for value in self.dialogue.values()}
        return words.isdisjoint({"image", "native"})

    def rows(self, split: Split, episode: Episode) -> list[dict[str, Any]]:
        dialogue = Dialogue(episode, **self.dialogue)
        # What differs in shape between games is JSON text, so that every row has the same columns.
        row: dict[str, Any] = {
            "split": split,
            "scenario": episode.game.scenario.id,
            "seed": episode.seed,
            "options": plain_json(episode.options),
            "memory": str(dialogue.memory),
            "tools": json.dumps(dialogue.tools),
        }
        if self.positions_per_board:
            turns = pick_turns(dialogue, self.positions_per_board)
            return [row | _position_columns(turn) for turn in turns]
        if self.demonstrations:
            transcripts = demonstrate(dialogue)
            row["score"] = float(dialogue.outcome().score)
            return [row | {"messages": _uniform_content(messages)} for messages in transcripts]
        prompt = _uniform_content(dialogue.messages())
        return [row | {"prompt": prompt, "board": json.dumps(episode.board)}]

    def check(self, splits: Splits) -> None:
        """Raises UsageError if a setting is wrong, or a scenario gives no rows."""
        for first in range(splits.period):
            boards = [splits.row("eval", first + n * splits.period) for n in range(_BOARDS_TRIED)]
            if not any(self.rows("eval", splits.episode(board)) for board in boards):
                level = splits.episode(boards[0]).options.get("level")
                where = "" if level is None else f" at level {level}"
                raise UsageError(
                    f"{boards[0]['scenario']} gives no positions{where} with these settings. On "
                    f"{_BOARDS_TRIED} boards, no turn could be graded: either its prompt did not "
                    "show enough to find the best move, or most moves were equally good. Choose a "
                    "memory mode that holds more, a larger board, or another scenario."
                )


def _position_columns(turn: SampledTurn) -> dict[str, Any]:
    *prompt, reply = _uniform_content([*turn.prompt(), turn.reply()])
    return {
        "play": turn.play,
        "turn": turn.number,
        "prompt": prompt,
        "completion": [reply],
        "position": turn.position(),
    }


def _uniform_content(messages: list[Message]) -> list[Message]:
    """Beside a picture, text goes into parts too. `datasets` reads a column that mixes strings
    and lists as JSON, and would turn a reply written in JSON into an object."""
    if not any(isinstance(message["content"], list) for message in messages):
        return messages
    return [
        message | {"content": [{"type": "text", "text": message["content"]}]}
        if isinstance(message["content"], str)
        else message
        for message in messages
    ]


class Positions:
    """A training set and an evaluation set of positions: single turns that `grade` can score.

    The rows are those of `phantom-gym dataset --positions`, and the two sets share no board. A
    wrong argument raises ValueError at once.

    - `scenario` holds ids, scenario files or games' names, in a list or comma-separated.
    - `train_boards` and `eval_boards` are the sizes of the sets, in boards over all scenarios.
    - `seed` is the seed of the first evaluation board. It also shifts the training boards.
    - `per_board` is the most positions that one board gives.
    - `memory`, `observation` and `tool_calls` shape the prompts, as in `Dialogue`.
    - `options` are the game's, such as `level=2`. `level=[2, 3, 4]` mixes those levels.
    """

    def __init__(
        self,
        scenario: ScenarioName | Iterable[ScenarioName],
        *,
        train_boards: int = 2000,
        eval_boards: int = 20,
        seed: int = 0,
        per_board: int = PER_BOARD,
        memory: str | None = None,
        observation: str = "text",
        tool_calls: str = "text",
        **options: Any,
    ) -> None:
        self.splits = Splits(
            scenario,
            options,
            num_train_examples=check_count("train_boards", train_boards, MAX_EXAMPLES["train"]),
            num_eval_examples=check_count("eval_boards", eval_boards, MAX_EXAMPLES["eval"]),
            seed=seed,
        )
        self._format = RowFormat(
            dialogue={"memory": memory, "observation": observation, "tool_calls": tool_calls},
            positions_per_board=check_count("per_board", per_board, MAX_PER_BOARD, least=1),
        )
        self._format.check(self.splits)

    def rows(self, split: Split = "train") -> Iterator[dict[str, Any]]:
        """Yields the rows of the set `train` or `eval` as dicts, which are made as they are read.

        Each has the `prompt` for the model, the `position` for `grade`, and the reference player's
        reply as `completion`.
        """
        episodes = map(self.splits.episode, self.splits.rows(split))
        return (row for episode in episodes for row in self._format.rows(split, episode))


def demonstrate(dialogue: Dialogue) -> list[list[Message]]:
    """Plays to the end. Gives one transcript with `full` memory, else one for each turn.

    Each move is chosen from what the prompt shows. Where that makes it worse than the move of a
    perfect memory, this raises UsageError: a model must learn neither to guess nor to know what
    it was not told.
    """
    try:
        return _play(dialogue)
    except _TooLittleMemory as problem:
        episode = dialogue.episode
        raise UsageError(
            f"{episode.game.scenario.id} cannot be demonstrated with memory {dialogue.memory}: on "
            f"the board of seed {episode.seed} the reference player {problem}. {_advice(dialogue)}"
        ) from None


class _TooLittleMemory(Exception):
    """The memory mode holds too little. The message says what the reference player does."""


def _play(dialogue: Dialogue) -> list[list[Message]]:
    game, memory = dialogue.episode.game, dialogue.memory
    transcripts: list[list[Message]] = []
    cut = None
    # A window's transcript repeats earlier replies without the turns that came before them, so
    # there each move must follow from its own view.
    for turn in follow(dialogue, turns_kept=0):
        is_in_doubt = cut or (
            turn.shown is not turn.everything and turn.move != game.best_action(turn.everything)
        )
        if is_in_doubt and not _is_as_good_as_any(turn):
            raise _TooLittleMemory(cut or "needs what its prompt no longer shows")
        needed = turn.written if turn.notes is None else write_notes(turn.notes.wanted)
        if needed and memory.kept_notes(needed) != needed:
            cut = cut or f"needs notes of {memory.size_of(needed)} {memory.unit}"
            if turn.notes is None:  # Only facts can be left out one by one.
                raise _TooLittleMemory(cut)
        reply = turn.reply()
        dialogue.reply(reply)
        if memory.turns_kept is not None or dialogue.done:
            transcripts.append([*turn.prompt(), reply])
    return transcripts


def _is_as_good_as_any(turn: SampledTurn) -> bool:
    """Whether the move is right by a perfect memory, and the prompt shows that it is."""
    judge = turn.dialogue.episode.game.judge
    verdicts = {judge(known, turn.move).verdict for known in (turn.shown, turn.everything)}
    return verdicts in ({"sound"}, {"forced_guess"})


def _advice(dialogue: Dialogue) -> str:
    memories = "full or perfect, or a larger notepad"
    game = dialogue.episode.game
    lower_levels = range(1, game.options.level) if game.is_ladder else ()
    highest = max(takewhile(partial(_can_demonstrate, dialogue), lower_levels), default=None)
    if highest is None:
        return f"Choose the memory mode {memories}."
    return (
        f"Choose a lower level: with this memory, demonstrations stop at level {highest}. "
        f"Or choose the memory mode {memories}."
    )


def _can_demonstrate(dialogue: Dialogue, level: int) -> bool:
    episode = dialogue.episode
    try:
        for seed in range(_BOARDS_TRIED_AT_A_LEVEL):
            other = make(episode.game.scenario, seed, **{**episode.options, "level": level})
            _play(Dialogue(other, str(dialogue.memory)))
    except _TooLittleMemory:
        return False
    return True
