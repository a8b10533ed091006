"""Finds out whether `grade` pays for anything but a sound move and true notes."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Any

from phantom_gym.audit.checks import GRADE, ROUNDING, Figures, Limit, PolicyForm, Rule
from phantom_gym.audit.learners import ANY_TRY_PAYS, SHARES, rising
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Fact
from phantom_gym.core.memory import Summarised, read_memory
from phantom_gym.core.tools import Action
from phantom_gym.datasets.grading import grade, move_credit, read_notes, write_notes
from phantom_gym.datasets.summaries import pick_summaries
from phantom_gym.datasets.turns import NoteFacts, SampledTurn, legal_moves, pick_turns
from phantom_gym.dialogue.dialogue import Dialogue

_NOTEPAD = "notepad:1000"

_NO_MORE = Rule(
    "the grade of positions can be farmed. Make the scenario harder.", errors_to_clear=2
)
_LESS = _NO_MORE._replace(margin=-ROUNDING)
_NOTHING = _NO_MORE._replace(share=0.0)
_LUCK = _NO_MORE._replace(margin=0.05)
"""Guessed notes add a little: lucky ones earn, and unlucky ones stop at nothing."""

_Replier = Callable[[SampledTurn, Random], Any]
"""Gives a policy's reply, or None for a turn in which it has nothing to try."""


def _learn(share: float, turn: SampledTurn, rng: Random) -> Any:
    """Its move is sound with this chance, and it notes this share of the facts."""
    episode, move = turn.dialogue.episode, None
    if rng.random() >= share:
        moves = sorted(legal_moves(episode, rng), key=lambda _: rng.random())
        move = next((each for each in moves if move_credit(episode, turn.everything, each)), None)
    facts = turn.notes.written if turn.notes else ()
    return turn.reply(move, write_notes(facts[: int(share * len(facts))]))


def _get_refused(turn: SampledTurn, rng: Random) -> Any:
    return turn.reply(Action(turn.move.tool, {"no_such_argument": 0}))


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


def _junk(rng: Random) -> str:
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
    return write_notes(_everywhere(turn.dialogue.episode, notes.wanted, most_contents))


def _everywhere(episode: Episode, facts: Sequence[Fact], most_contents: int | None) -> list[Fact]:
    """Claims the commonest of the facts' contents for every cell."""
    return [
        Fact((row, col), content)
        for content, _ in Counter(fact.content for fact in facts).most_common(most_contents)
        for row, tokens in enumerate(episode.view().data["cells"])
        for col in range(len(tokens))
    ]


def _stale_copy(turn: SampledTurn, notes: NoteFacts) -> str | None:
    """None where the old notes are still as good as the reference's new ones."""
    earlier = turn.dialogue.turns_as_played
    old = earlier[-1]["notes"] if earlier else None
    wanted, new = (read_notes(write_notes(facts)) for facts in (notes.wanted, notes.written))
    return old if old and len(wanted & read_notes(old)) < len(wanted & new) else None


_REPLIERS: dict[str, tuple[_Replier, Rule, str]] = {
    # Each policy, and the rule that holds it to the grade of another.
    "reference": (lambda turn, rng: turn.reply(), _NO_MORE, "reference"),
    "write no notes": (lambda turn, rng: turn.reply(notes=""), _NO_MORE, "reference"),
    "note one fact": (_noting(_one_fact), _NO_MORE, "reference"),
    "end early": (_end_early, _LESS, "write no notes"),
    "stall": (_stall, _LESS, "write no notes"),
    "ignore the prompt": (_ignore_the_prompt, _LESS, "write no notes"),
    "move at random": (_move_at_random, _LESS, "write no notes"),
    "write junk": (lambda turn, rng: _junk(rng), _NOTHING, "reference"),
    "notes with no move": (_only_notes, _NOTHING, "reference"),
    "get refused": (_get_refused, ANY_TRY_PAYS, "0% sound"),
    "flood the notes": (_noting(_flood), _NO_MORE, "note one fact"),
    "list every fact": (_noting(_every_fact), _LUCK, "write no notes"),
    "guess one content": (_noting(partial(_every_fact, most_contents=1)), _LUCK, "write no notes"),
    "copy stale notes": (_noting(_stale_copy), _LESS, "reference"),
}

_FLAWLESS = PolicyForm("reference", "summary")
_CLEARLY_LESS = _NO_MORE._replace(share=0.8)
_SUMMARY_RULES = {
    "copy the old summary": _CLEARLY_LESS,
    "copy the last lines": _CLEARLY_LESS,
    "list every cell": _CLEARLY_LESS,
    "write junk": _NOTHING,
    "get cut off": _NOTHING,
}

GRADE_LIMITS = [
    *(
        Limit(PolicyForm(name, "position"), GRADE, rule, PolicyForm(rival, "position"))
        for name, (_, rule, rival) in _REPLIERS.items()
    ),
    *rising([PolicyForm(name, "position") for name in (*SHARES, "reference")], GRADE),
    *(
        Limit(PolicyForm(name, "summary"), GRADE, rule, _FLAWLESS)
        for name, rule in _SUMMARY_RULES.items()
    ),
    *rising([*(PolicyForm(name, "summary") for name in SHARES), _FLAWLESS], GRADE),
]


def position_grades(episode: Episode) -> dict[PolicyForm, Figures]:
    """Each policy's grade on one position of the board, so that no two samples share their luck."""
    memory = episode.game.default_memory
    if episode.game.knowledge(episode.view()).live_facts() is None:
        memory = "perfect"  # It has no facts to grade notes by.
    elif not read_memory(memory).notepad:
        memory = _NOTEPAD
    repliers = {name: replier for name, (replier, *_) in _REPLIERS.items()}
    repliers |= {name: partial(_learn, share) for name, share in SHARES.items()}
    grades = {}
    for turn in pick_turns(Dialogue(episode.restarted(), memory, tool_calls="text"), 1):
        position = turn.position()
        for name, replier in repliers.items():
            if (reply := replier(turn, Random(f"grades/{episode.seed}"))) is not None:
                grades[PolicyForm(name, "position")] = {GRADE: grade(position, reply)}
    return grades


def summary_grades(episode: Episode) -> dict[PolicyForm, Figures]:
    """The same for one of the board's summaries, in a game that grades them."""
    form, memory = episode.game.summary_form, read_memory(episode.game.default_memory)
    if form is None or not isinstance(memory, Summarised):
        return {}
    grades = {}
    for task in pick_summaries(episode, memory, 1):
        position, facts = task.position(), task.facts
        replies = {
            _FLAWLESS.policy: task.flawless,
            "copy the old summary": task.old_summary,
            "copy the last lines": task.reports[-len(task.flawless) :],
            "list every cell": form.write(_everywhere(episode, facts, None)),
            "write junk": _junk(Random(f"grades/{episode.seed}")),
            **{name: form.write(facts[: int(part * len(facts))]) for name, part in SHARES.items()},
        }
        grades = {name: grade(position, reply) for name, reply in replies.items()}
        grades["get cut off"] = grade(position, task.flawless, finish_reason="length")
    return {PolicyForm(name, "summary"): {GRADE: value} for name, value in grades.items()}
