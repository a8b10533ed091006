"""The rows that a board gives: the board itself, demonstrations on it, or its positions."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, cast

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Summarised, read_memory
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import make
from phantom_gym.datasets.chats import ChatStyle, chat_style
from phantom_gym.datasets.grading import write_notes
from phantom_gym.datasets.splits import (
    MAX_EXAMPLES,
    MAX_PER_BOARD,
    PER_BOARD,
    TRAINING_BOARDS,
    Scenarios,
    Split,
    Splits,
    check_count,
)
from phantom_gym.datasets.summaries import SummaryTask, pick_summaries
from phantom_gym.datasets.turns import SampledTurn, follow, pick_turns
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message

_BOARDS_TRIED = 20
_BOARDS_TRIED_AT_A_LEVEL = 3
_DEFAULT_SET_BYTES = 200_000_000


class RowFormat(NamedTuple):
    """What is written for a board."""

    style: ChatStyle
    memory: str | None
    observation: str
    demonstrations: bool = False
    positions_per_board: int = 0

    def rows(self, split: Split, episode: Episode) -> list[dict[str, Any]]:
        summarised, fitted = self._summarising_memory(episode), self.style.apply
        dialogue = Dialogue(
            episode,
            "own" if summarised else self.memory,
            observation=cast(Any, self.observation),
            tool_calls="text" if summarised or self.style.tool_calls == "text" else "native",
        )
        # What differs in shape between games is JSON text, so that every row has the same columns.
        row: dict[str, Any] = {
            "split": split,
            "scenario": episode.game.scenario.id,
            "seed": episode.seed,
            "options": plain_json(episode.options),
            "memory": str(summarised or dialogue.memory),
            "tools": json.dumps(dialogue.tools),
        }
        if most := self.positions_per_board:
            tasks: Sequence[SummaryTask | SampledTurn] = (
                pick_summaries(episode, summarised, most)
                if summarised
                else pick_turns(dialogue, most)
            )
            return [row | self._position_columns(task) for task in tasks]
        if self.demonstrations:
            transcripts = demonstrate(dialogue)
            row["score"] = float(dialogue.outcome().score)
            return [row | {"messages": fitted(messages)} for messages in transcripts]
        return [row | {"prompt": fitted(dialogue.messages()), "board": json.dumps(episode.board)}]

    def _summarising_memory(self, episode: Episode) -> Summarised | None:
        """The memory, if the rows are to be positions that ask for its summaries."""
        game = episode.game
        memory = read_memory(game.default_memory if self.memory is None else self.memory)
        if not (self.positions_per_board and game.summary_form and isinstance(memory, Summarised)):
            return None
        if str(self.observation).strip().lower() != "text":
            raise UsageError(f"{memory} summarises text. Leave out the setting observation.")
        return memory

    def _position_columns(self, task: SummaryTask | SampledTurn) -> dict[str, Any]:
        *prompt, reply = self.style.apply([*task.prompt(), task.reply()])
        about = {"play": task.play, "turn": task.number}
        return about | {"prompt": prompt, "completion": [reply], "position": task.position()}

    def prepare(self, splits: Splits, may_shrink: bool) -> None:
        """Raises UsageError if a setting is wrong, or a scenario gives no rows.

        With `may_shrink`, it also cuts a training set of long games down to about 200 MB.
        """
        size = sum(len(json.dumps(self._trial(splits, first))) for first in range(splits.period))
        if may_shrink:
            rounds = max(1, _DEFAULT_SET_BYTES // size)
            splits.sizes["train"] = min(splits.sizes["train"], rounds * splits.period)

    def _trial(self, splits: Splits, first: int) -> list[dict[str, Any]]:
        for number in range(_BOARDS_TRIED):
            episode = splits.episode(splits.row("eval", first + number * splits.period))
            if rows := self.rows("eval", episode):
                return rows
        where = f" at level {episode.options['level']}" if "level" in episode.options else ""
        raise UsageError(
            f"{episode.game.scenario.id} gives no positions{where} with these settings. On "
            f"{_BOARDS_TRIED} boards, no turn could be graded: its prompt did not show enough to "
            "find the best move, most moves were equally good, or no summary was due and fitted. "
            "Choose another memory mode or size, a larger board, or another scenario."
        )


class Positions:
    """A training set and an evaluation set of positions: single turns that `grade` can score.

    The rows are those of `phantom-gym dataset --positions`, and the two sets share no board. A
    wrong argument raises ValueError at once.

    - `scenario` holds ids, scenario files or games' names, in a list or comma-separated.
    - `train_boards` and `eval_boards` are the sizes of the sets, in boards over all scenarios. By
      default 2,000 are for training, or as many as fit in 200 MB.
    - `seed` is the seed of the first evaluation board. It also shifts the training boards.
    - `per_board` is the most positions that one board gives.
    - `memory`, `observation` and `tool_calls` shape the prompts, as in `Dialogue`. Under
      `summary:N`, the default of `night-depot`, a position asks for a summary.
    - `tokenizer` is a model's tokenizer, id or folder. The rows are fitted to its chat template.
    - `options` are the game's, such as `level=2`. `level=[2, 3, 4]` mixes those levels.
    """

    def __init__(
        self,
        scenario: Scenarios,
        *,
        train_boards: int | None = None,
        eval_boards: int = 20,
        seed: int = 0,
        per_board: int = PER_BOARD,
        memory: str | None = None,
        observation: str = "text",
        tool_calls: str = "text",
        tokenizer: Any = None,
        **options: Any,
    ) -> None:
        train = TRAINING_BOARDS if train_boards is None else train_boards
        self.splits = Splits(
            scenario,
            options,
            num_train_examples=check_count("train_boards", train, MAX_EXAMPLES["train"]),
            num_eval_examples=check_count("eval_boards", eval_boards, MAX_EXAMPLES["eval"]),
            seed=seed,
        )
        most = check_count("per_board", per_board, MAX_PER_BOARD, least=1)
        style = chat_style(tool_calls, tokenizer)
        self._format = RowFormat(style, memory, observation, positions_per_board=most)
        self._format.prepare(self.splits, may_shrink=train_boards is None)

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
    transcripts, problem = _play(dialogue)
    if problem is None:
        return transcripts
    episode, game = dialogue.episode, dialogue.episode.game
    lower_levels = range(1, game.options.level) if game.is_ladder else ()
    highest = max(takewhile(partial(_can_demonstrate, dialogue), lower_levels), default=None)
    lower = f"a lower level: with this memory, demonstrations stop at level {highest}. Or choose "
    raise UsageError(
        f"{game.scenario.id} cannot be demonstrated with memory {dialogue.memory}: on the board of "
        f"seed {episode.seed} the reference player {problem}. Choose {lower if highest else ''}"
        "the memory mode full or perfect, or a larger notepad."
    )


def _play(dialogue: Dialogue) -> tuple[list[list[Message]], str | None]:
    """The transcripts, and what the player lacks if the memory holds too little to finish."""
    game, memory = dialogue.episode.game, dialogue.memory
    transcripts: list[list[Message]] = []
    overflow = None
    # A window's transcript repeats earlier replies without the turns that came before them, so
    # there each move must follow from its own view.
    for turn in follow(dialogue, turns_kept=0):
        shown, everything = turn.shown, turn.everything
        if overflow or (shown is not everything and turn.move != game.best_action(everything)):
            # The move must be right by a perfect memory, and not by luck.
            verdicts = {game.judge(known, turn.move).verdict for known in (shown, everything)}
            if verdicts not in ({"sound"}, {"forced_guess"}):
                return [], overflow or "needs what its prompt no longer shows"
        needed = turn.written if turn.notes is None else write_notes(turn.notes.wanted)
        if needed and memory.kept_notes(needed) != needed:
            overflow = overflow or f"needs notes of {memory.size_of(needed)} {memory.unit}"
            if turn.notes is None:  # Only facts can be left out one by one.
                return [], overflow
        dialogue.reply(reply := turn.reply())
        if memory.turns_kept is not None or dialogue.done:
            transcripts.append([*turn.prompt(), reply])
    return transcripts, None


def _can_demonstrate(dialogue: Dialogue, level: int) -> bool:
    scenario, options = dialogue.episode.game.scenario, {**dialogue.episode.options, "level": level}
    boards = (make(scenario, seed, **options) for seed in range(_BOARDS_TRIED_AT_A_LEVEL))
    return all(_play(Dialogue(board, dialogue.memory))[1] is None for board in boards)
