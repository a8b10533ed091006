"""The contract that every game fulfils. Nothing outside a game's package knows more than this."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

from phantom_gym.core.controls import Controls, Explanation
from phantom_gym.core.errors import Refusal
from phantom_gym.core.exploits import Exploit
from phantom_gym.core.facts import Cell, Fact, SummaryForm, fewest
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.options import MAX_STEPS_LIMIT, OptionsT, read_options
from phantom_gym.core.replies.form import ReplyForm
from phantom_gym.core.results import Judgement, Order, Outcome, Result, Step
from phantom_gym.core.scenario import SESSION_TOOL_NAMES, Scenario, scenario_list
from phantom_gym.core.tools import Action, Arguments, Tool
from phantom_gym.core.view import GridView, View

Ending = Literal["won", "lost", "truncated"]
"""How the rules end a game. `truncated` means that the steps ran out."""


class GameState(Protocol):
    """An immutable position, with its hidden board inside."""

    @property
    def steps(self) -> int: ...

    @property
    def end(self) -> Ending | None: ...


BoardT = TypeVar("BoardT")
StateT = TypeVar("StateT", bound=GameState)


class Game(ABC, Generic[OptionsT, BoardT, StateT]):
    """The base class of every game: its boards, its rules, its score and its judge.

    Most games are shorter as a `TurnGame`, which fills in much of this class.

    An instance is one scenario with its options fixed, which it has as `scenario` and `options`. It
    holds no position, so episodes share it. The three type parameters are the game's options, its
    hidden board and its state. A state is immutable and holds the board. It has `steps`, the steps
    used, and `end`, an `Ending` or None.
    """

    name: ClassVar[str]
    """The game's name, the same as its entry point's."""
    rules_version: ClassVar[int]
    """Increase this whenever the rules or the scores change, so that old records are not replayed.
    """

    options_type: type[OptionsT]
    """The game's subclass of `Options`."""
    scenarios: ClassVar[tuple[Scenario, ...]]
    """The scenarios that `make` finds by their ids."""
    tools: ClassVar[tuple[Tool, ...]]
    """The tools that a player can call."""
    reply_form: ClassVar[ReplyForm]
    """How a model writes its moves. `ToolCallForm` suits any game."""

    reward_parts: ClassVar[tuple[str, ...]] = ()
    """The metrics that are reward functions, which trainers report by name."""

    step_rewards_sum: ClassVar[bool] = True
    """Whether step rewards add up to the episode's reward, less its format terms."""

    memory_span: ClassVar[int] = 4
    """How many earlier views the `forgetful` player holds."""

    is_ladder: ClassVar[bool] = False
    """Whether it has the option `level`, and must not be winnable without memory."""

    is_sealed: ClassVar[bool] = False
    """Whether only a reply's first call is played, and nothing that a player wrote comes back to
    it outside its notes."""

    in_default_set: ClassVar[bool] = True
    """Whether `eval` and `dataset` play its scenarios when none is named."""

    notes_hint: ClassVar[str] = "A content is what the board showed in that cell."
    """What the prompt of a training position says about the contents of this game's facts."""

    summary_form: ClassVar[SummaryForm | None] = None
    """With one, positions under the memory `summary:N` ask for a summary of the facts."""

    exact_board_options: ClassVar[tuple[str, ...]] = ("layout",)
    """The options that spell out a hidden board. A server refuses them."""

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        self.scenario = scenario
        self.options = read_options(self.options_type, {**scenario.options, **overrides})

    @property
    def default_memory(self) -> str:
        """The memory mode where the user names none, such as `full` or `notepad:200b`."""
        return "full"

    @cached_property
    def tools_by_name(self) -> dict[str, Tool]:
        """The same tools as `tools`, by name."""
        return {tool.name: tool for tool in self.tools}

    @cached_property
    def free_tools(self) -> frozenset[str]:
        """The tools that ask about the session. `answer_free_call` answers them, not `step`."""
        return SESSION_TOOL_NAMES & self.tools_by_name.keys()

    @property
    def reward_choices(self) -> tuple[str, ...]:
        """The values of the option `reward`. By default, those that its type lists."""
        return typing.get_args(typing.get_type_hints(self.options_type)["reward"])

    def random(self, seed: int) -> Random:
        """Returns the random generator for the board of `seed`. It is the same on every machine."""
        return Random(f"{self.scenario.seed_name or self.scenario.id}/{seed}")

    @abstractmethod
    def generate(self, seed: int) -> BoardT:
        """Returns the board of `seed`, which must be winnable. Draw it with `self.random(seed)`.

        Raises UsageError, naming an option to relax, if the options allow no board.
        """

    @abstractmethod
    def dump_board(self, board: BoardT) -> dict[str, Any]:
        """Returns the whole hidden board, ready for JSON."""

    @abstractmethod
    def load_board(self, data: Mapping[str, Any]) -> BoardT:
        """Returns the board that `dump_board` wrote as `data`. Raises UsageError if it is none."""

    @abstractmethod
    def briefing(self, board: BoardT) -> str:
        """Returns the rules as the player gets them. The reply form adds how to reply."""

    def picture_briefing(self, board: BoardT) -> str:
        """Returns the rules for a player who is shown the picture, as SVG or as an image.

        Write it if `briefing` explains the layout of the text.
        """
        return self.briefing(board)

    def step_budget(self, board: BoardT) -> int:
        """How many steps an episode on this board may take.

        By default it is the option `max_steps`, or else found by idling until the game ends.
        """
        if self.options.max_steps is not None:
            return self.options.max_steps
        state = self.start(board)
        for _ in range(MAX_STEPS_LIMIT):
            if state.end is not None:
                break
            state = self.idle(state, {"error": "No move."}, False)[0]
        return state.steps

    @abstractmethod
    def start(self, board: BoardT) -> StateT:
        """Returns the state before the first call on `board`."""

    @abstractmethod
    def step(self, state: StateT, tool: str, arguments: Arguments) -> tuple[StateT, Result, float]:
        """Plays a call, and returns the new state, the result for the player and the step's reward.

        The tool has already checked and cleaned `arguments`. The result is a dict, ready for JSON.
        Raises Refusal if the rules forbid the call.
        """

    @abstractmethod
    def idle(self, state: StateT, result: Result, free: bool) -> tuple[StateT, Result, float]:
        """Accounts for a call that moves nothing, such as a refused one.

        It returns what `step` does, with the call's `result`. The call costs a step unless it is
        `free`, which only calls to `free_tools` are.
        """

    def answer_free_call(self, state: StateT, tool: str, arguments: Arguments) -> Result:
        """The result of one of `free_tools`. Raises Refusal for one that would restart the game."""
        name = self.scenario.id
        if tool == "get_session_info":
            return {"scenario_id": name, "mode": "episode", "steps": state.steps}
        if tool == "list_scenarios":
            return scenario_list(self.scenarios)
        # Any seed is refused, the right one too: otherwise the answer would give the seed away.
        wanted = arguments["scenario_id"] if arguments.keys() == {"scenario_id"} else ""
        if wanted.lower() == name.lower() and state.steps == 0:
            return {"scenario_id": name, "message": "It is already loaded. Make your first move."}
        raise Refusal(f"This episode is one try at one board of {name}. Play on from here.")

    @abstractmethod
    def observe(self, state: StateT) -> View:
        """Returns what the player sees in `state`. The view must hold nothing that is hidden."""

    def truth(self, state: StateT, knowledge: Any = None) -> View:
        """Returns a view with all that is hidden drawn in, and what any `knowledge` implies."""
        return self.observe(state)

    def explanation(self) -> Explanation:
        """How the play page explains the score, the reward and the metrics to a person."""
        return Explanation()

    def reward_terms(
        self, state: StateT, steps: Sequence[Step], metrics: Mapping[str, float]
    ) -> Mapping[str, float]:
        """The amounts that add up to the game's own reward, by title. The play page lists them."""
        return {}

    def wrong_marks(self, state: StateT) -> Sequence[Cell]:
        """The cells that the player marked wrongly. The play page crosses them out at the end."""
        return ()

    def gymnasium_twin(self, board: BoardT) -> tuple[str, dict[str, Any]] | None:
        """The id and keywords with which `gymnasium.make` builds this board, if it has the game."""
        return None

    def snapshot(self, state: StateT, knowledge: Any) -> dict[str, Any] | None:
        """Returns just what it takes to judge this turn's one call, ready for JSON.

        It only makes `grade` quicker. With None, a position holds the calls so far, which are
        replayed.
        """
        return None

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[BoardT, StateT, Knowledge]:
        """Returns a board, a state and knowledge in which a call is judged as in `snapshot`."""
        raise NotImplementedError

    @abstractmethod
    def outcome(self, state: StateT, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        """Returns the `Outcome` of `state`. A game that has not ended counts as given up.

        `steps` are the calls so far. `exact_share` is the share of replies that were in exact form,
        or None outside a dialogue.
        """

    # A player reaches these through `View.game`, so they get no instance: its options may hold
    # a fixed layout.

    @staticmethod
    @abstractmethod
    def knowledge(view: Any) -> Knowledge:
        """Returns the `Knowledge` that `view` gives, with no memory of anything before it."""

    @staticmethod
    @abstractmethod
    def best_action(knowledge: Any, /) -> Action:
        """Returns the reference player's move. It must give one in any game that has not ended."""

    @staticmethod
    @abstractmethod
    def random_action(view: Any, rng: Random) -> Action:
        """Returns a move that is legal in `view`, drawn with `rng`."""

    @staticmethod
    def legal_actions(view: Any, /) -> Sequence[Action] | None:
        """Returns all that `random_action` can give. With None, a sample of its moves is used."""
        clicks = view.clicks() if isinstance(view, GridView) else None
        return None if clicks is None else list(clicks.values())

    @staticmethod
    @abstractmethod
    def judge(knowledge: Any, action: Action, /) -> Judgement:
        """Returns the `Judgement` of an accepted call, from the `knowledge` before it.

        Call a mistake a `blunder`. The referee makes it a `lapse` if it took memory to avoid it.
        """

    @classmethod
    def needed_facts(
        cls, knowledge: Any, sound: Action | None, mistake: Action | None, /
    ) -> Sequence[Fact]:
        """Returns the fewest facts out of view that give `sound` and `mistake` their verdicts.

        Either move may be None. By default the facts are found by asking `judge`. A game may know a
        quicker way.
        """
        facts = knowledge.live_facts()
        in_view = [fact for fact in facts if fact.in_view]
        moves = [move for move in (sound, mistake) if move is not None]
        verdicts = [cls.judge(knowledge, move).verdict for move in moves]

        def are_enough(some: Sequence[Fact]) -> bool:
            partial = knowledge.with_only(some)
            return [cls.judge(partial, move).verdict for move in moves] == verdicts

        hidden = [fact for fact in facts if not fact.in_view]
        return fewest(hidden, are_enough, start=in_view)

    @staticmethod
    def fact_in_words(fact: Fact, /) -> str:
        """What a cell was shown as, in a reason such as "(3,2) was shown as a hazard"."""
        return fact.content

    @staticmethod
    def facts_recalled(result: Result, /) -> Sequence[Fact]:
        """Returns the facts that a call's result tells again, as a log does.

        The referee does not call such a call wasted if it brings back a fact that the prompt had
        lost.
        """
        return ()

    @staticmethod
    def is_trap(result: Result, /) -> bool:
        """Whether a refused call was one to a trap tool, which only pretends to help."""
        return bool(result.get("trap"))

    @staticmethod
    def cells_named(action: Action, /) -> Sequence[tuple[Any, Any]]:
        """The rows and columns that a call points at, for marks on the board. It may be illegal."""
        given = action.arguments
        return [(given["row"], given["col"])] if given.keys() >= {"row", "col"} else []

    @staticmethod
    def position_in(view: View, /) -> Sequence[int] | None:
        """The player's row and column, in a game in which it walks."""
        return view.data.get("position")

    @staticmethod
    def steps_left_in(view: View, /) -> int | None:
        """The steps that remain, if the view tells them."""
        return view.data.get("steps_left")

    @staticmethod
    def only_move(view: Any, /) -> Action | None:
        """The move of a turn that needs no decision. A `Dialogue` plays it without asking."""
        return None

    @staticmethod
    def pass_move(view: Any, /) -> Action | None:
        """The move that is made after four unreadable replies. With None, they forfeit the game."""
        return None

    @staticmethod
    def queries(view: Any, /) -> Sequence[str]:
        """What a memory system is searched for in this turn."""
        return [view.text]

    def orders(self, state: StateT) -> list[Order]:
        """Every question that the game asks about its past, for the record. Most ask none."""
        return []

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        """This game's own ways to farm a reward, which the audit tries beside the general ones."""
        return ()

    @staticmethod
    def controls(view: Any, /) -> Controls | None:
        """What clicks and keys do in the browser. None offers a plain form for each tool."""
        return view.controls() if isinstance(view, GridView) else None


AnyGame = Game[Any, Any, Any]
