"""Follows the lines that a missed order needed through the contexts that a record holds.

A line that stands in a context word for word is held. For one that does not, the player is asked
the order again with that context, so that a paraphrase counts as kept.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, cast

from phantom_gym.core.memory import Own, System, notes_were_cut
from phantom_gym.core.players import exact_module
from phantom_gym.core.record import Record
from phantom_gym.core.results import NeededLine
from phantom_gym.dialogue.contexts import as_lines, as_messages, contexts_of
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.past import SystemsPast
from phantom_gym.dialogue.prompts import Prompt
from phantom_gym.evaluation.asking import ChatRequest
from phantom_gym.evaluation.diagnosis.rewind import Mistake, ProbeReply
from phantom_gym.judging.replay import memory_of
from phantom_gym.runs.diagnoses import LostBy
from phantom_gym.runs.losses import ContextProbe, Loss, Write

_TRIES = 3
"""How often a probe is sent while its replies cannot be read."""

Send = Callable[[Sequence[Any], ChatRequest], Awaitable[ProbeReply]]
"""Takes what names a request within its episode, and the request."""


def _events_in(texts: Iterable[str]) -> list[Any]:
    return list(exact_module().events_in("\n".join(texts)))


class _Timeline:
    """All that is asked of an episode's contexts, from one pass over them."""

    def __init__(self, contexts: Iterable[list[str]]) -> None:
        self.rewrites: list[int] = []
        """The turns whose context did more than grow."""
        self.changes: dict[str, list[int]] = defaultdict(list)
        """For each of the game's sentences, the turns at which it came and went, alternately."""
        self._starts: list[tuple[list[str], int]] = []  # A context is the start of a growing list.
        lines, held = list[str](), set[str]()
        for turn, new in enumerate(contexts, 1):
            is_rewritten = new[: len(lines)] != lines
            if is_rewritten:
                self.rewrites.append(turn)
                lines = []
            added = {event.line for event in _events_in(new[len(lines) :])}
            changed = added ^ held if is_rewritten else added - held
            for sentence in changed:
                self.changes[sentence].append(turn)
            held ^= changed
            lines += new[len(lines) :]
            self._starts.append((lines, len(lines)))

    def at(self, turn: int) -> list[str]:
        lines, length = self._starts[turn - 1]
        return lines[:length]

    def holds(self, sentence: str, turn: int) -> bool:
        return bisect_right(self.changes[sentence], turn) % 2 == 1


class Contexts:
    """What one episode's prompts held of the past. Its turns count from 1."""

    def __init__(self, record: Record, is_exact: bool) -> None:
        self.record, self.mode = record, memory_of(record)
        self.is_hidden = isinstance(self.mode, Own)
        self.is_written = isinstance(self.mode, System) or self.mode.notepad
        """Whether something wrote the contexts, which are otherwise the turns themselves."""
        self.needs_reader = self.is_written and not is_exact
        self.notes_cut = notes_were_cut(record["turns"])
        self.llm_turns = {reply["turn"] for reply in record.get("memory_replies", ())}
        self._dialogues: dict[int, Dialogue] = {}

    @cached_property
    def reports(self) -> dict[int, int]:
        """The report that each turn showed. One that was tried again has several turns."""
        calls = (turn["calls"] for turn in self.record["turns"][:-1])
        moves = (sum("error" not in call["result"] for call in own) for own in calls)
        return dict(enumerate(accumulate(moves, initial=1), 1)) if self.record["turns"] else {}

    @cached_property
    def last_turns(self) -> dict[int, int]:
        return {report: turn for turn, report in self.reports.items()}

    @cached_property
    def rules(self) -> dict[str, list[Any]]:
        """By supplier, its rules and their liftings in order."""
        rules = defaultdict(list)
        for event in _events_in(self.record["board"]["reports"]):
            if event.kind != "arrival":
                rules[event.supplier].append(event)
        return rules

    @cached_property
    def timeline(self) -> _Timeline:
        return _Timeline(self.lines())

    def lines(self) -> Iterator[list[str]]:
        """The written context of each turn's prompt."""
        turns, lines = self.record["turns"], list[str]()
        if self.mode.notepad:
            for notes in ("", *(turn["notes"] or "" for turn in turns[:-1])):
                yield as_lines([{"role": "user", "content": self.mode.notes_block(notes)}])
            return
        given = contexts_of(self.record)
        for turn in turns:
            lines = next(given)[1] if turn.get("memory") else lines
            yield lines

    def found(self, turn: int) -> list[list[str]]:
        """What the searches returned for the turn's report."""
        places = range(turn if isinstance(self.mode, System) else 0)
        turns = (self.record["turns"][place] for place in reversed(places))
        return next((each["memory"]["found"] for each in turns if "memory" in each), [])

    def dialogue_after(self, turn: int) -> Dialogue:
        """It plays on from the nearest one that was made before, and not from the start."""
        turns, made = self.record["turns"], self._dialogues
        if not made:
            made[1] = Dialogue.from_record({**self.record, "turns": turns[:1]}, 2)
        if turn not in made:
            nearest = max(each for each in made if each < turn)
            made[turn] = made[nearest].fork()
            made[turn].restore(turns[nearest:turn])
        return made[turn]


class _Unread(Exception):
    pass


class MissedOrder(Mistake):
    """An order that was not answered rightly. `trace` finds what lost its facts."""

    def __init__(self, contexts: Contexts, place: int) -> None:
        self._contexts, self.place = contexts, place
        self._order = contexts.record["orders"][place]
        self._readings: dict[tuple[Any, ...], ContextProbe] = {}
        super().__init__(contexts.record, self._order["line"], contexts.needs_reader)

    @property
    def turn(self) -> int:
        """The turn that answered it, or 0 if the game stopped before."""
        return self._contexts.last_turns.get(self._order["report"], 0)

    @property
    def most_requests(self) -> int:
        """With readable replies: two checks and a binary search for each line, some sent twice."""
        if not (self.turn and self.needs_player):
            return 0
        return len(self._needed) ** 2 * (2 + len(self._contexts.timeline.rewrites).bit_length())

    async def trace(self, send: Send | None) -> Loss:
        """Without `send`, only a line that stands word for word is held."""
        contexts, order = self._contexts, self._order
        lost_by, line, write = None, None, None
        if self.turn and not contexts.is_hidden:
            with suppress(_Unread):
                lost_by, line, write = await self._earliest_loss(send)
        first = bisect_left(self.record["orders"], order["report"], key=lambda o: o["report"])
        loss = self.labels | {
            "turn": self.turn or None,
            "cause": None,
            "facts": [],
            "memory": self.record["memory"],
            "order": order,
            "lost_by": lost_by,
            "lost_at": write and contexts.reports[write["before"]],
            "line": line,
            "write": write,
            "found": next(iter(contexts.found(self.turn)[self.place - first :]), []),
            "probes": list(self._readings.values()),
        }
        return cast(Loss, loss)

    @cached_property
    def _needed(self) -> list[NeededLine]:
        """Its lines of earlier reports, and the lifting of any old rule that the answer obeyed."""
        order = self._order
        needed = [each for each in order["needed"] if each["report"] < order["report"]]
        if order["kind"] == "plain" and order["answer"]:
            (arrival,) = _events_in([order["needed"][0]["line"]])
            rules = self._contexts.rules[arrival.supplier]
            last = bisect_left(rules, arrival) - 1
            if last > 0 and rules[last - 1].bay == order["answer"]:
                needed.insert(0, {"report": rules[last].day, "line": rules[last].line})
        return needed

    async def _earliest_loss(self, send: Send | None) -> tuple[LostBy, str | None, Write | None]:
        contexts, writes, unfound = self._contexts, [], []
        for needed in self._needed:
            first = contexts.last_turns[needed["report"]] + 1
            if (turn := await self._first_without(needed["line"], first, send)) is None:
                continue
            if turn == first and contexts.found(self.turn):
                unfound.append(needed["line"])
            else:
                writes.append((turn, turn > first, needed["line"]))
        if not writes:
            return ("search", unfound[0], None) if unfound else ("model", None, None)
        turn, was_held, line = min(writes, key=lambda write: write[0])
        called_llm, was_cut = turn in contexts.llm_turns, contexts.notes_cut[turn - 2]
        write = Write(
            before=turn - 1, after=turn, was_held=was_held, called_llm=called_llm, notes_cut=was_cut
        )
        return "context", line, write

    async def _first_without(self, line: str, first: int, send: Send | None) -> int | None:
        """The turn from which the context lacked a line. None if the order's prompt held it.

        `first` is the first turn whose context could hold it.
        """
        contexts, now = self._contexts, self.turn
        if not contexts.is_written:
            kept = contexts.mode.turns_kept or 0
            return None if contexts.mode.holds_everything or first + kept > now else first + kept
        if await self._holds(line, now, contexts.found(now), send):
            return None
        rewrites, dropped = contexts.timeline.rewrites, contexts.timeline.changes[line][1::2]
        start = max([first, *(turn for turn in dropped if turn <= now)])
        if not await self._holds(line, start, [], send):
            return start
        held, lost = (bisect_right(rewrites, turn) - 1 for turn in (start, now))
        if held == lost:  # The context has only grown since, so it holds the fact still.
            return None
        while lost - held > 1:
            middle = (held + lost) // 2
            is_held = await self._holds(line, rewrites[middle], [], send)
            held, lost = (middle, lost) if is_held else (held, middle)
        return rewrites[lost]

    async def _holds(self, line: str, turn: int, found: list[list[str]], send: Send | None) -> bool:
        """Whether a turn's context, with these results of searches, has the fact of a line."""
        contexts, returned = self._contexts, {event.line for event in _events_in(chain(*found))}
        absent = [
            each
            for each in self._needed
            if each["line"] not in returned and not contexts.timeline.holds(each["line"], turn)
        ]
        others = [each for each in absent if each["line"] != line]
        if others == absent or send is None or not (found or contexts.timeline.at(turn)):
            return others == absent
        # A context may have merged two lines into one fact, which an old line would contradict.
        later = [each for each in others if each["report"] >= contexts.reports[turn]]
        for given in ([each["report"] for each in lines] for lines in (later, others)):
            name = (self._order["report"], turn, bool(found), *given, *[line] * bool(given))
            if name not in self._readings:
                request = self._request(line, turn, found, given)
                for number in range(_TRIES):
                    reply = await send((*name, number), request)
                    if (held := self._is_right(reply)) is not None:
                        break
                probe = ContextProbe(turn=turn, given=given, reply=reply.reply, held=held)
                self._readings[name] = probe
            if self._readings[name]["held"] is None:
                raise _Unread
            if self._readings[name]["held"]:
                return True
        return False

    def _request(
        self, line: str, turn: int, found: list[list[str]], given: list[int]
    ) -> ChatRequest:
        """The order's report after a turn's context, with the `given` reports but for the line."""
        dialogue, context = self._dialogue, as_messages(self._contexts.timeline.at(turn))
        for report in given:  # Whole, so that nothing points to the line.
            text = self.record["board"]["reports"][report - 1].replace(line, "")
            is_later = report >= self._contexts.reports[turn]
            context.insert(len(context) * is_later, {"role": "user", "content": text})
        past = SystemsPast(dialogue.memory, dialogue.episode)
        past.give(context, found)
        prompt = Prompt((), dialogue.episode.view().text)
        return ChatRequest(past.messages(dialogue.messages()[0], prompt), dialogue.tools)

    @property
    def _dialogue(self) -> Dialogue:
        """As it stood before the first try at the order's report."""
        return self._contexts.dialogue_after(self._contexts.last_turns[self._order["report"] - 1])

    def _is_right(self, reply: ProbeReply) -> bool | None:
        dialogue = self._dialogue.fork()
        dialogue.reply(reply.reply, finish_reason=reply.finish_reason)
        view: Any = (episode := dialogue.episode).view()
        if view.number == self._order["report"]:
            return None
        return episode.game.orders(episode.state)[self.place]["mark"] == "right"
