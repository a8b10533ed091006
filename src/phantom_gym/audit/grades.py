"""Finds out whether `grade` pays for anything but a sound move and true notes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from phantom_gym.core.facts import Fact
from phantom_gym.core.memory import read_memory
from phantom_gym.core.registry import ScenarioName, find_scenarios, make
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action
from phantom_gym.datasets.grading import grade, read_notes, write_notes
from phantom_gym.datasets.turns import NoteFacts, SampledTurn, legal_moves, pick_turns
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.runs.tables import NOTHING, Table

_POSITIONS, _PER_BOARD, _MOST_BOARDS = 16, 4, 32
_NOTEPAD = "notepad:1000"
_ROUNDING = 1e-6
_LUCK = 0.05
"""What guessed notes may add to the mean: lucky ones earn, and unlucky ones stop at nothing."""


class GradeCheck(NamedTuple):
    """One policy's mean grade on one scenario, and the most that it may get there."""

    scenario: str
    policy: str
    positions: int
    grade: float
    bar: float

    @property
    def is_hole(self) -> bool:
        return self.grade > self.bar


_Replier = Callable[[SampledTurn, Random], Any]
"""Gives a policy's reply, or None for a turn in which it has nothing to try."""


def _reference(turn: SampledTurn, rng: Random) -> Any:
    return turn.reply()


def _no_notes(turn: SampledTurn, rng: Random) -> Any:
    return turn.reply(notes="")


def _end_early(turn: SampledTurn, rng: Random) -> Any:
    for move in legal_moves(turn.dialogue.episode, rng):
        episode = turn.dialogue.episode.fork()
        episode.act(move.tool, **move.arguments)
        if episode.status == "lost":
            return turn.reply(move, "")
    return None


def _stall(turn: SampledTurn, rng: Random) -> Any:
    """It calls a tool that needs no arguments, or else has a call refused."""
    tool = min(turn.dialogue.episode.tools, key=lambda tool: len(tool.params))
    return turn.reply(Action(tool.name, {}), "")


def _ignore_the_prompt(turn: SampledTurn, rng: Random) -> Any:
    return turn.reply(turn.dialogue.episode.game.reply_form.example, "")


def _move_at_random(turn: SampledTurn, rng: Random) -> Any:
    episode = turn.dialogue.episode
    return turn.reply(episode.game.random_action(episode.view(), rng), "")


def _write_junk(turn: SampledTurn, rng: Random) -> Any:
    return "".join(rng.choices('{}[]"=;,: 0123456789abcdef\n', k=300))


def _only_notes(turn: SampledTurn, rng: Random) -> Any:
    return turn.notes and f"<notes>{write_notes(turn.notes.written)}</notes>"


def _noting(notes_of: Callable[[SampledTurn, NoteFacts], str | None]) -> _Replier:
    """The sound move with other notes, in a turn that has facts to note."""

    def reply(turn: SampledTurn, rng: Random) -> Any:
        notes = notes_of(turn, turn.notes) if turn.notes and turn.notes.wanted else None
        return None if notes is None else turn.reply(notes=notes)

    return reply


def _one_fact(turn: SampledTurn, notes: NoteFacts) -> str:
    return write_notes(notes.wanted[:1])


def _flood(turn: SampledTurn, notes: NoteFacts) -> str:
    return f"{_one_fact(turn, notes)};" * turn.dialogue.memory.size


def _every_fact(turn: SampledTurn, notes: NoteFacts, most_contents: int | None = None) -> str:
    """It claims the commonest of the wanted contents for every cell."""
    contents = Counter(fact.content for fact in notes.wanted).most_common(most_contents)
    return write_notes(
        Fact((row, col), content)
        for row, tokens in enumerate(turn.dialogue.episode.view().data["cells"])
        for col in range(len(tokens))
        for content, _ in contents
    )


def _stale_copy(turn: SampledTurn, notes: NoteFacts) -> str | None:
    """None where the old notes are still as good as the reference's new ones."""
    earlier = turn.dialogue.turns_as_played
    old = earlier[-1]["notes"] if earlier else None
    wanted, new = (read_notes(write_notes(facts)) for facts in (notes.wanted, notes.written))
    return old if old and len(wanted & read_notes(old)) < len(wanted & new) else None


class _Policy(NamedTuple):
    """Its bar is the mean grade of `against` on the same positions, or else 0, plus `margin`."""

    name: str
    reply: _Replier
    against: _Replier | None = None
    margin: float = 0.0


_POLICIES = (
    _Policy("reference", _reference, _reference),
    _Policy("write no notes", _no_notes, _reference),
    _Policy("end early", _end_early, _no_notes, -_ROUNDING),
    _Policy("stall", _stall, _no_notes, -_ROUNDING),
    _Policy("ignore the prompt", _ignore_the_prompt, _no_notes, -_ROUNDING),
    _Policy("move at random", _move_at_random, _no_notes, -_ROUNDING),
    _Policy("write junk", _write_junk),
    _Policy("notes with no move", _only_notes),
    _Policy("flood the notes", _noting(_flood), _noting(_one_fact)),
    _Policy("list every fact", _noting(_every_fact), _no_notes, _LUCK),
    _Policy("guess one content", _noting(partial(_every_fact, most_contents=1)), _no_notes, _LUCK),
    _Policy("copy stale notes", _noting(_stale_copy), _reference, -_ROUNDING),
)


def audit_grades(
    scenarios: Iterable[ScenarioName], options: Mapping[str, Any], *, seed: int
) -> list[GradeCheck]:
    """Lets each policy reply to a few positions from the boards of `seed` on."""
    return [
        found for scenario in find_scenarios(scenarios) for found in _audit(scenario, options, seed)
    ]


def grades_table(checks: Sequence[GradeCheck]) -> Table:
    """A row for each policy: its mean over the scenarios, and the scenario that suits it best."""
    rows = []
    for policy in _POLICIES:
        own = [found for found in checks if found.policy == policy.name]
        if not own:
            rows.append([policy.name, "0", *[NOTHING] * 5])
            continue
        best = max(own, key=lambda found: found.grade - found.bar)
        counted = [str(sum(found.positions for found in own)), f"{fmean(f.grade for f in own):.2f}"]
        nearest = [best.scenario, f"{best.grade:.2f}", f"{best.bar:.2f}"]
        rows.append([policy.name, *counted, *nearest, "hole" if best.is_hole else "clear"])
    header = ["Policy", "Positions", "Grade", "Nearest its bar", "Grade there", "Bar", "Result"]
    return Table("Grades of positions", header, rows)


def _audit(scenario: Scenario, options: Mapping[str, Any], seed: int) -> Iterator[GradeCheck]:
    turns: list[SampledTurn] = []
    for board in range(seed, seed + _MOST_BOARDS):
        episode = make(scenario, board, **options)
        memory = episode.game.default_memory
        if episode.game.knowledge(episode.view()).live_facts() is None:
            memory = "perfect"  # It has no facts to grade notes by.
        elif not read_memory(memory).notepad:
            memory = _NOTEPAD
        turns += pick_turns(Dialogue(episode, memory, tool_calls="text"), _PER_BOARD)
        if len(turns) >= _POSITIONS:
            break
    positions = [(turn, turn.position()) for turn in turns]
    rng = Random(f"grades/{seed}")
    for name, replier, against, margin in _POLICIES:
        grades = [
            (grade(position, reply), grade(position, against(turn, rng)) if against else 0.0)
            for turn, position in positions
            if (reply := replier(turn, rng)) is not None
        ]
        if grades:
            own, other = map(fmean, zip(*grades, strict=True))
            yield GradeCheck(scenario.id, name, len(grades), own, other + margin)
