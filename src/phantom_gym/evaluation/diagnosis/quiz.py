"""The paragraphs that probes add to a prompt, and the marking of a quiz's answers.

Both paragraphs are made from what the player had been shown, and never from the board.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

from phantom_gym.core.chance import sample
from phantom_gym.core.errors import Unreadable
from phantom_gym.core.facts import Cell, Fact, cell_name
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.replies.form import plain
from phantom_gym.core.replies.literals import Cursor, read_literal
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.evaluation.diagnosis.rewind import Moment
from phantom_gym.runs.diagnoses import QuizMark

Answers = Mapping[Cell, Any]

USUAL_CELLS = 24
"""A quiz asks about so many, or about twice as many as matter if that is more."""

_QUESTION = (
    "Do not move yet. This is a check of your memory, and nothing is played. These cells are out "
    "of view. Going by all that the game has told you, say what each holds now."
)
_FORM = (
    "Call no tool, and reply with one JSON object that has each of these cells, written exactly as "
    "above, with its value. The value is the word, letter, number or sign that the game showed for "
    "what the cell holds, or the rules' word for it, and not the mark of a hidden cell. Do not "
    "guess: write null if you do not know."
)
_AS_LISTS = "Give each value as a list, and add to it what you were told of that cell and others."
_REMINDER = (
    "Reminder: these cells are out of view. By all that the game has told you, this is what each "
    "holds now. Trust it over your own memory, and make your move as usual."
)

_CELL = re.compile(r"[(\[]?\s*([0-9]{1,6})\s*,\s*([0-9]{1,6})\s*[)\]]?")
_ARTICLE = re.compile(r"^(an?|the)\s+")
_BOLD = re.compile(r"^\*\*(.+)\*\*$")
_GLOSS = re.compile(r"(?<=\S) \([^(),]*\)$")
"""As in "H (hole)"."""
_COMMENT = re.compile(r"(?<=[ \t,])//.*")
_BARE_KEY = re.compile(r"(\([0-9]+, ?[0-9]+\))(?= ?:)")
_NOT_KNOWN = frozenset(
    {"", "?", "~", "null", "none", "n/a", "unknown", "unsure", "notsure", "forgotten", "facedown"}
    | {"don'tknow", "donotknow", "idon'tknow", "idonotknow"}
)


def reminder(moment: Moment) -> str:
    """Every live fact that is out of view, in reading order, so that it hints at no move."""
    facts = sorted(moment.hidden, key=lambda fact: fact.cell)
    return "\n".join([_REMINDER, *(f"{cell_name(f.cell)}: {f.content}" for f in facts)])


def with_paragraph(messages: Sequence[Message], paragraph: str) -> list[Message]:
    """A prompt with one more paragraph at the end of its last message."""
    if not paragraph:
        return list(messages)
    *earlier, last = messages
    content, added = last["content"], f"\n\n{paragraph}"
    longer = content + (added if isinstance(content, str) else [{"type": "text", "text": added}])
    return [*earlier, last | {"content": longer}]


class Quiz:
    """Asks about some facts, mixed with other live ones that are drawn evenly."""

    def __init__(self, moment: Moment, about: Sequence[Fact]) -> None:
        self.moment, self.about = moment, about
        self.answers: Answers | None = {}
        """What the player said. None if that could not be read."""
        self._facts: dict[Cell, list[Fact]] = defaultdict(list)
        for fact in moment.facts:
            self._facts[fact.cell].append(fact)
        wanted = {fact.cell for fact in about}
        others = sorted({fact.cell for fact in moment.hidden} - wanted)
        count = max(USUAL_CELLS - len(wanted), len(wanted))
        self.cells = sorted([*wanted, *sample(Random(f"{moment.turn}/{others}"), others, count)])
        self.asked = [fact for fact in moment.hidden if fact.cell in self.cells]

    @property
    def paragraph(self) -> str:
        has_several = any(len(facts) > 1 for facts in self._facts.values())
        form = f"{_FORM} {_AS_LISTS}" if has_several else _FORM
        return "\n".join([_QUESTION, " ".join(map(cell_name, self.cells)), form])

    @property
    def known(self) -> list[Fact]:
        return [fact for fact in self.asked if self.mark(fact) == "right"]

    def answer(self, fact: Fact) -> Any:
        return (self.answers or {}).get(fact.cell)

    def is_answered_for(self, fact: Fact) -> bool:
        """False for a further fact about a cell, if the answer gave only what the cell holds."""
        return fact == self._facts[fact.cell][0] or isinstance(self.answer(fact), list | None)

    def mark(self, fact: Fact) -> QuizMark:
        if self.answers is None:
            return "unreadable"
        answer = self.answer(fact)
        if self.states(answer, fact):
            return "right"
        first, *further = self._facts[fact.cell]
        # An answer that is about another fact of the cell says nothing false of this one.
        is_silent = fact != first or any(self.states(answer, other) for other in further)
        return "missing" if is_silent or _readings(answer) <= _NOT_KNOWN else "wrong"

    def states(self, answer: Any, fact: Fact) -> bool:
        """Whether it gives the fact as the game's token, or as the end of the game's words."""
        said = _readings(answer)
        words = self.moment.game.fact_in_words(fact).split(", ")[0].split()
        spellings = {" ".join(words[start:]) for start in range(len(words))}
        if len(words) == 2:  # Either word of "safe ice".
            spellings.add(words[0])
        known = {_folded(text) for text in (*spellings, self.moment.token(fact.cell))}
        if said & (known - _NOT_KNOWN | {_folded(fact.content)}):
            return True
        # A fact that names another cell can be put in any words.
        named = _CELL.findall(fact.content)
        return bool(named) and any(set(named) <= set(_CELL.findall(text)) for text in said)


def _readings(answer: Any) -> set[str]:
    """What an answer may mean. A list holds several facts, or the parts of one: ["N", "E"]."""
    if isinstance(answer, dict):
        answer = list(answer.values())
    parts = [as_content(part) for part in (answer if isinstance(answer, list) else [answer])]
    return {_folded(text) for text in (*parts, ",".join(parts))}


def as_content(answer: Any) -> str:
    is_whole = isinstance(answer, float) and answer.is_integer()
    text = str(int(answer) if is_whole else answer).strip()
    return _BOLD.sub(r"\1", _GLOSS.sub("", text))


def _folded(text: str) -> str:
    """The text without case, spaces or decoration, and with a signal's sides sorted."""
    bare = "".join(_ARTICLE.sub("", plain(text).casefold()).strip("[]`\"'. ").split())
    return bare if _CELL.search(bare) else ",".join(sorted(bare.split(",")))


def read_answers(reply: str | Message, finish_reason: str | None = None) -> Answers | None:
    """The JSON about cells in the reply's text, or else in its tool calls.

    It may have comments, or keys without quotes. None if there is none, as when the player made a
    move instead, or if the reply was cut off, and so may hold only a draft.
    """
    if finish_reason == "length":
        return None
    text = without_thinking(reply_text(reply))
    objects = list(_objects_in(text))
    mended = _objects_in(_BARE_KEY.sub(r'"\1"', _COMMENT.sub("", text)))
    calls = reply.get("tool_calls") if isinstance(reply, dict) else None
    for place in (objects, calls or (), mended):
        if found := list(_answers_in(list(place))):
            return _joined(found)
    return {} if {} in objects else None


def _joined(found: Sequence[Answers]) -> Answers:
    """The last object and those before it, up to one that repeats a cell and so was a draft."""
    answers: dict[Cell, Any] = {}
    for part in reversed(found):
        if answers.keys() & part.keys():
            break
        answers |= part
    return answers


def _objects_in(text: str) -> Iterator[Any]:
    cursor = Cursor(text)
    while (start := cursor.plain.find("{", cursor.position)) >= 0:
        cursor.position = start
        try:
            yield read_literal(cursor)
        except Unreadable:
            cursor.position = max(cursor.position, start + 1)


def _answers_in(value: Any) -> Iterator[Answers]:
    """Finds objects about cells, even inside another object or in the text of the notes."""
    if isinstance(value, str):
        value = list(_objects_in(value))
    if isinstance(value, dict):
        cells = ((_CELL.fullmatch(plain(key).strip()), member) for key, member in value.items())
        if answers := {(int(cell[1]), int(cell[2])): member for cell, member in cells if cell}:
            yield answers
            return
        value = list(value.values())
    for member in value if isinstance(value, list) else ():
        yield from _answers_in(member)
