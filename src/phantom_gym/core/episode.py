"""One game in progress. Every interface is a shell around this class."""

from collections.abc import Mapping
from typing import Any, ClassVar

from phantom_gym.core.errors import Refusal, UsageError, quote, unknown
from phantom_gym.core.game import AnyGame
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import FREE_CALLS, Scenario
from phantom_gym.core.tools import Arguments, Tool
from phantom_gym.core.view import View

_Log = tuple[Step, "_Log"] | None


class Episode:
    """One game in progress, as `phantom_gym.make` starts it.

    Read `view()` and call `act()` until `done`, and then read `outcome()`. An episode holds the
    hidden board, so never hand it to a player.
    """

    __slots__ = (
        "_free_calls",
        "_log",
        "call_count",
        "game",
        "native_board",
        "options",
        "seed",
        "state",
        "status",
    )

    is_refereed: ClassVar[bool] = False
    """Whether it was made with `reward="referee"`."""

    def __init__(self, game: AnyGame, board: Any, seed: int, options: Mapping[str, Any]) -> None:
        self.game = game
        """The `Game` whose rules it follows."""
        self.seed = seed
        """The seed that was passed to `make`."""
        self.options = options
        """The options that were passed to `make`."""
        self.state = game.start(board)
        """The game's own immutable state, which holds the hidden board."""
        self.status: str | None = self.state.end
        """None while the game goes on; then `won`, `lost`, `truncated` or the reason to stop."""
        self.call_count = 0
        """How many calls have been made, with refused and free ones."""
        self.native_board = board
        """The board as its game holds it. It reaches another process quicker than JSON does."""
        self._free_calls = 0
        self._log: _Log = None  # A linked list, so that forks share their past.

    @property
    def plain(self) -> "Episode":
        """This same episode with the game's own rewards, for a caller that does its own judging."""
        return self

    @property
    def briefing(self) -> str:
        """The rules, as the player gets them."""
        return self.game.briefing(self.native_board)

    @property
    def picture_briefing(self) -> str:
        """The rules for a player who is shown each view's picture in place of its text."""
        return self.game.picture_briefing(self.native_board)

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The tools that `act` can call, each with its `name`, `description` and JSON `schema`."""
        return self.game.tools

    @property
    def board(self) -> dict[str, Any]:
        """The hidden truth, ready for JSON. `make(name, board=...)` takes it back."""
        return self.game.dump_board(self.native_board)

    @property
    def budget(self) -> int:
        """How many steps the episode may take."""
        return self.game.step_budget(self.native_board)

    @property
    def done(self) -> bool:
        """Whether the game has ended or was stopped. `status` says how."""
        return self.status is not None

    @property
    def steps(self) -> list[Step]:
        """Every call so far, oldest first."""
        return self.steps_after(0)

    def steps_after(self, count: int) -> list[Step]:
        """Returns the calls after the first `count`. Its time does not grow with `count`."""
        steps: list[Step] = []
        log = self._log
        while log is not None and count + len(steps) < self.call_count:
            step, log = log
            steps.append(step)
        return steps[::-1]

    @property
    def last_step(self) -> Step | None:
        """The latest call, or None before the first."""
        return None if self._log is None else self._log[0]

    def view(self) -> View:
        """Returns what the player sees now, as a `View` with `text`, `data` and `svg`."""
        return self.game.observe(self.state)

    def act(self, tool: str, /, **arguments: Any) -> Step:
        """Calls the tool named `tool` with `arguments`, as in `act("flip", row=0, col=1)`.

        Returns a `Step` with the `result` and the `reward`. A call that the rules refuse raises
        nothing: its step has `ok=False`, and the reason is in `result["error"]`. After the end, a
        call changes nothing.
        """
        if self.status is not None:
            return Step(tool, arguments, {"error": "The game is over."}, 0.0, True)
        game = self.game
        try:
            spec = game.tools_by_name.get(tool) if type(tool) is str else None
            if spec is None:
                spec = self._tool_like(tool)
                tool = spec.name
            if tool in game.free_tools:
                arguments, (state, result, reward) = self._free_call(spec, arguments)
            else:
                arguments = spec.read(arguments, may_quote=not game.is_sealed)
                state, result, reward = game.step(self.state, tool, arguments)
        except Refusal as refusal:
            state, result, reward = game.idle(self.state, {"error": str(refusal)}, False)
        self.state = state
        self.status = state.end
        # Step(...) would do the same through a Python function, which shows in a step's time.
        step = tuple.__new__(Step, (tool, arguments, result, reward, state.end is not None))
        self._log = (step, self._log)
        self.call_count += 1
        return step

    def tell(self, step: Step) -> str:
        """Returns the result of `step` as the text that a model reads."""
        game = self.game
        if game.is_sealed:
            tool = step.tool if step.tool in game.tools_by_name else "call"
            step = step._replace(tool=tool, arguments={})
        return game.reply_form.tell(step)

    def fork(self) -> "Episode":
        """Returns an independent copy to play on from here. It is cheap, as states are shared."""
        twin = Episode.__new__(Episode)
        twin.game = self.game
        twin.seed = self.seed
        twin.options = self.options
        twin.state = self.state
        twin.status = self.status
        twin.call_count = self.call_count
        twin.native_board = self.native_board
        twin._free_calls = self._free_calls
        twin._log = self._log
        return twin

    def restarted(self) -> "Episode":
        """Returns a new episode on the same board, before its first call."""
        return Episode(self.game, self.native_board, self.seed, self.options)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Episode":
        return self.fork()

    def __reduce__(self) -> tuple[Any, ...]:
        # As calls to replay, because pickle would recurse once for each link of the log.
        origin = (type(self.game), self.game.scenario, self.options, self.board, self.seed)
        return _replayed, (*origin, [step[:2] for step in self.steps], self.status)

    def stop(self, reason: str = "forfeit") -> None:
        """Ends the game from outside, with `reason` as its `status`. It is scored as it stands.

        A game that has already ended stays as it is. The reason `won` raises a ValueError.
        """
        if not isinstance(reason, str) or reason.strip().lower() == "won":
            raise UsageError(
                f"An episode cannot be stopped as {quote(reason)}. Only the rules decide a win; "
                "give a reason such as 'forfeit'."
            )
        if self.status is None:
            self.status = reason

    def outcome(self) -> Outcome:
        """Returns the `Outcome` so far. A game that goes on is scored as if it stopped now."""
        return self.game.outcome(self.state, self.steps, None)

    def _tool_like(self, name: object) -> Tool:
        tools = self.game.tools_by_name
        if tool := tools.get(str(name).strip().lower()):
            return tool
        if self.game.is_sealed:
            raise Refusal(f"Unknown tool. Choose from: {', '.join(tools)}.")
        raise Refusal(unknown("tool", name, tools))

    def _free_call(
        self, tool: Tool, arguments: Arguments
    ) -> tuple[Arguments, tuple[Any, Result, float]]:
        self._free_calls += 1
        try:
            arguments = tool.read(arguments, may_quote=not self.game.is_sealed)
            result = self.game.answer_free_call(self.state, tool.name, arguments)
        except Refusal as refusal:
            result = {"error": str(refusal)}
        return arguments, self.game.idle(self.state, result, self._free_calls <= FREE_CALLS)


def _replayed(
    kind: type[AnyGame],
    scenario: Scenario,
    options: Mapping[str, Any],
    board: Mapping[str, Any],
    seed: int,
    calls: list[tuple[str, Arguments]],
    status: str | None,
) -> Episode:
    game = kind(scenario, options)
    episode = Episode(game, game.load_board(board), seed, options)
    for tool, arguments in calls:
        episode.act(tool, **arguments)
    episode.status = status
    return episode
