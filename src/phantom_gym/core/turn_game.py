"""The base class that keeps a game's books: steps, budget, refusals, truncation and outcome."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.game import BoardT, Ending, Game
from phantom_gym.core.options import Options, OptionsT, adapter_for, plain_json, whole_numbers
from phantom_gym.core.replies.text_calls import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments

ProgressT = TypeVar("ProgressT")

Played = tuple[ProgressT, str | Result, Ending | None]
"""What a call does: the new progress, a message or a whole result, and `won`, `lost` or None."""


class TurnState(NamedTuple, Generic[BoardT, ProgressT]):
    """The state of a `TurnGame`, which makes it for you."""

    board: BoardT
    """The hidden board."""
    progress: ProgressT
    """What the moves have changed: any value that is never modified in place."""
    steps_left: int
    """The steps that remain of the budget."""
    steps: int = 0
    """The steps used. Each call takes one, even if it is refused."""
    end: Ending | None = None
    """None while the game goes on."""
    was_refused: bool = False
    """Whether the last call was refused."""


class TurnGame(Game[OptionsT, BoardT, TurnState[BoardT, ProgressT]]):
    """A game in which each call takes a step. It is the usual base class for a new game.

    Its type parameters are the options, the board and the progress. The class makes one scenario
    from `title`, and a reply form from the first tool, unless it sets its own.
    """

    rules_version = 1
    options_type: type[Any] = Options

    title: ClassVar[str]
    """The game's name for people."""
    description: ClassVar[str] = ""
    """A sentence on what the player must do."""
    family: ClassVar[str] = ""
    """The heading under which the game is listed, such as `navigation`."""
    board_type: type[BoardT]
    """A dataclass whose annotated fields are the board's stored form. Use tuples for lists."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = vars(cls)
        if "name" in own and "scenarios" not in own:
            title = getattr(cls, "title", cls.name)
            cls.scenarios = (Scenario(cls.name, cls.name, title, cls.description, cls.family),)
        if "tools" in own and "reply_form" not in own:
            cls.reply_form = ToolCallForm(Action(cls.tools[0].name, cls.tools[0].example))

    @abstractmethod
    def rules(self, board: BoardT, picture: bool) -> str:
        """Returns the rules, for a player who is shown the `picture` or else the text."""

    @abstractmethod
    def default_budget(self, board: BoardT) -> int:
        """Returns the steps that an episode may take, unless the option `max_steps` is set."""

    @abstractmethod
    def begin(self, board: BoardT) -> ProgressT:
        """Returns the progress before the first call."""

    @abstractmethod
    def play(
        self, state: TurnState[BoardT, ProgressT], tool: str, arguments: Arguments
    ) -> Played[ProgressT]:
        """Returns the new progress, the message for the player, and `won`, `lost` or None.

        The tool has already checked `arguments`. Raises Refusal if the rules forbid the call.
        """

    def wait(self, state: TurnState[BoardT, ProgressT], refusal: Result) -> Played[ProgressT]:
        """Like `play`, for a refused call. Write it only if the world moves on meanwhile."""
        return state.progress, refusal, None

    @abstractmethod
    def score(self, state: TurnState[BoardT, ProgressT]) -> float:
        """Returns the score from 0 to 1, as if the game stopped now. It starts at 0."""

    def reward(self, state: TurnState[BoardT, ProgressT]) -> float:
        """Returns the reward so far, which by default is the score."""
        return self.score(state)

    def step_reward(
        self, before: TurnState[BoardT, ProgressT], after: TurnState[BoardT, ProgressT]
    ) -> float:
        """Returns one step's reward: what it added to `reward`."""
        return self.reward(after) - self.reward(before)

    def metrics(
        self, state: TurnState[BoardT, ProgressT], steps: Sequence[Step]
    ) -> dict[str, float]:
        """Returns the outcome's other figures, by name. `steps` are the calls so far."""
        return {"steps": state.steps}

    def check_board(self, board: BoardT) -> None:
        """Raises UsageError for a stored board that has the right types, but cannot be played."""

    def dump_board(self, board: BoardT) -> dict[str, Any]:
        return dict(adapter_for(self.board_type).dump_python(board, mode="json"))

    def load_board(self, data: Mapping[str, Any]) -> BoardT:
        board = read_board(self.board_type, data)
        self.check_board(board)
        return board

    def briefing(self, board: BoardT) -> str:
        return self.rules(board, False)

    def picture_briefing(self, board: BoardT) -> str:
        return self.rules(board, True)

    def step_budget(self, board: BoardT) -> int:
        return self.options.max_steps or self.default_budget(board)

    def start(self, board: BoardT) -> TurnState[BoardT, ProgressT]:
        return TurnState(board, self.begin(board), self.step_budget(board))

    def step(
        self, state: TurnState[BoardT, ProgressT], tool: str, arguments: Arguments
    ) -> tuple[TurnState[BoardT, ProgressT], Result, float]:
        return self._spend_step(state, self.play(state, tool, arguments), False)

    def idle(
        self, state: TurnState[BoardT, ProgressT], result: Result, free: bool
    ) -> tuple[TurnState[BoardT, ProgressT], Result, float]:
        if free:
            return state, result, 0.0
        return self._spend_step(state, self.wait(state, result), True)

    def _spend_step(
        self, state: TurnState[BoardT, ProgressT], played: Played[ProgressT], was_refused: bool
    ) -> tuple[TurnState[BoardT, ProgressT], Result, float]:
        progress, told, end = played
        board, _, left, steps, _, _ = state
        if left <= 1 and end is None:
            end = "truncated"
        # TurnState(...) would do the same through a Python function, which shows in a step's time.
        after = tuple.__new__(TurnState, (board, progress, left - 1, steps + 1, end, was_refused))
        result = {"message": told} if isinstance(told, str) else told
        return after, result, self.step_reward(state, after)

    def outcome(
        self, state: TurnState[BoardT, ProgressT], steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        won = state.end == "won"
        return Outcome(won, self.score(state), self.reward(state), self.metrics(state, steps))

    @classmethod
    def random_action(cls, view: Any, rng: Random) -> Action:
        if not (actions := cls.legal_actions(view)):
            raise NotImplementedError(f"{cls.name} needs legal_actions or random_action.")
        return rng.choice(actions)


def bad_board(problem: str) -> UsageError:
    return UsageError(f"The board cannot be played: {problem}. Pass an episode's `board`.")


def read_board(kind: type[BoardT], data: Mapping[str, Any]) -> BoardT:
    """A stored board as the dataclass `kind`, if it has exactly those fields, in their types."""
    from pydantic import ValidationError

    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    if data.keys() != set(names):
        raise bad_board(f"its keys must be {', '.join(names)}; got {quote(list(data))}")
    try:
        text = plain_json(whole_numbers(data))
        return cast(BoardT, adapter_for(kind).validate_json(text, strict=True))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "it"
        raise bad_board(f"{where} is wrong: {fault['msg']}; got {quote(fault['input'])}") from None
    except (TypeError, ValueError, RecursionError):
        raise bad_board("it is not plain JSON") from None
