"""Follows the lines that a missed order needed through the contexts that a record holds.

A line that stands in a context word for word is held. For one that does not, the player is asked
the order again with that context, so that a paraphrase counts as kept.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from phantom_gym.core.memory import Own, System, notes_were_cut
from phantom_gym.core.players import exact_module
from phantom_gym.core.record import Record, rebuild
from phantom_gym.core.results import NeededLine
from phantom_gym.dialogue.contexts import as_lines, as_messages, contexts_of
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.past import SystemsPast
from phantom_gym.dialogue.prompts import Prompt
from phantom_gym.evaluation.asking import ChatRequest
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply
from phantom_gym.judging.replay import memory_of
from phantom_gym.runs.diagnoses import LostBy
from phantom_gym.runs.digest import EpisodeKey, episode_key
from phantom_gym.runs.losses import ContextProbe, Loss, Write

_TRIES = 3
"""How often a probe is sent while its replies cannot be read."""

Send = Callable[[Sequence[Any], ChatRequest], Awaitable[ProbeReply]]
"""Takes what names a request within its episode, and the request."""


def _events_in(texts: Iterable[str]) -> list[Any]:
    return list(exact_module().events_in("\n".join(texts)))


class Contexts:
    """What one episode's prompts held of the past. Its turns count from 1."""

    def __init__(self, record: Record, is_exact: bool) -> None:
        self.record, self.mode = record, memory_of(record)
        self.is_hidden = isinstance(self.mode, Own)
        self.is_written = isinstance(self.mode, System) or self.mode.notepad
        """Whether something wrote the contexts, which are otherwise the turns themselves."""
        self.needs_reader = self.is_written and not is_exact

    @cached_property
    def reports(self) -> dict[int, int]:
        """The report that each turn showed. One that was tried again has several turns."""
        episode, reports = rebuild(self.record).plain, {}
        for number, turn in enumerate(self.record["turns"], 1):
            view: Any = episode.view()
            reports[number] = view.number
            for call in turn["calls"]:
                if call["tool"] is not None:
                    episode.act(call["tool"], **call["arguments"])
        return reports

    @cached_property
    def last_turns(self) -> dict[int, int]:
        return {report: turn for turn, report in self.reports.items()}

    @cached_property
    def events(self) -> list[Any]:
        return _events_in(self.record["board"]["reports"])

    @cached_property
    def notes_cut(self) -> list[bool]:
        return notes_were_cut(self.record["turns"])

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

    @cached_property
    def rewrites(self) -> dict[int, set[str]]:
        """The turns whose context did more than grow, each with the sentences that it dropped."""
        rewrites, old = {}, list[str]()
        for turn, new in enumerate(self.lines(), 1):
            if new[: len(old)] != old:
                before, after = ({e.line for e in _events_in(each)} for each in (old, new))
                rewrites[turn] = before - after
            old = new
        return rewrites

    def at(self, turn: int) -> list[str]:
        return next(islice(self.lines(), turn - 1, None))

    def found(self, turn: int) -> list[list[str]]:
        """What the searches returned for the turn's report."""
        turns = reversed(self.record["turns"][:turn])
        return next((each["memory"]["found"] for each in turns if "memory" in each), [])


class MissedOrder(NamedTuple):
    contexts: Contexts
    place: int
    """Its place in the record's orders."""

    @property
    def record(self) -> Record:
        return self.contexts.record

    @property
    def player(self) -> str:
        return str(self.record["player"])

    @property
    def episode(self) -> EpisodeKey:
        return episode_key(self.record)

    @property
    def needs_player(self) -> bool:
        return self.contexts.needs_reader

    @property
    def key(self) -> tuple[EpisodeKey, int | str]:
        return self.episode, self.record["orders"][self.place]["line"]


class _Unread(Exception):
    pass


class Trace:
    """Finds what lost the facts of one missed order."""

    def __init__(self, missed: MissedOrder) -> None:
        self._contexts, self._place, self._record = *missed, missed.record
        self._order = self._record["orders"][self._place]
        self.turn = self._contexts.last_turns.get(self._order["report"], 0)
        """The turn that answered it, or 0 if the game stopped before."""
        self._readings: dict[tuple[Any, ...], ContextProbe] = {}
        self._send: Send | None = None

    @property
    def most_requests(self) -> int:
        """With readable replies: two checks and a binary search for each line, some sent twice."""
        if not (self.turn and self._contexts.needs_reader):
            return 0
        return len(self._needed) ** 2 * (2 + len(self._contexts.rewrites).bit_length())

    async def run(self, send: Send | None) -> Loss:
        """Without `send`, only a line that stands word for word is held."""
        self._send = send
        contexts, record, order = self._contexts, self._record, self._order
        lost_by, line, write = None, None, None
        if self.turn and not contexts.is_hidden:
            with suppress(_Unread):
                lost_by, line, write = await self._earliest_loss()
        first = next(n for n, o in enumerate(record["orders"]) if o["report"] == order["report"])
        loss = Loss(
            player=str(record["player"]),
            scenario=record["scenario"],
            seed=record["seed"],
            rollout=record["rollout"],
            turn=self.turn or None,
            cause=None,
            facts=[],
            memory=record["memory"],
            order=order,
            lost_by=lost_by,
            lost_at=write and contexts.reports[write["before"]],
            line=line,
            write=write,
            found=next(islice(contexts.found(self.turn), self._place - first, None), []),
            probes=list(self._readings.values()),
        )
        if "entry" in record:
            loss["entry"] = record["entry"]
        return loss

    @cached_property
    def _needed(self) -> list[NeededLine]:
        """Its lines of earlier reports, and the lifting of any old rule that the answer obeyed."""
        order, events = self._order, self._contexts.events
        needed = [each for each in order["needed"] if each["report"] < order["report"]]
        if order["kind"] == "plain" and order["answer"]:
            (arrival,) = _events_in([order["needed"][0]["line"]])
            own = [e for e in events if e.supplier == arrival.supplier and e < arrival]
            own = [event for event in own if event.kind != "arrival"]
            if own[1:] and own[-2].bay == order["answer"]:
                needed.insert(0, {"report": own[-1].day, "line": own[-1].line})
        return needed

    async def _earliest_loss(self) -> tuple[LostBy, str | None, Write | None]:
        contexts, writes, unfound = self._contexts, [], []
        for needed in self._needed:
            first = contexts.last_turns[needed["report"]] + 1
            if (turn := await self._first_without(needed, first)) is None:
                continue
            if turn == first and contexts.found(self.turn):
                unfound.append(needed["line"])
            else:
                writes.append((turn, turn > first, needed["line"]))
        if not writes:
            return ("search", unfound[0], None) if unfound else ("model", None, None)
        turn, was_held, line = min(writes, key=lambda write: write[0])
        called_llm = any(r["turn"] == turn for r in self._record.get("memory_replies", ()))
        was_cut = contexts.notes_cut[turn - 2]
        write = Write(
            before=turn - 1, after=turn, was_held=was_held, called_llm=called_llm, notes_cut=was_cut
        )
        return "context", line, write

    async def _first_without(self, needed: NeededLine, first: int) -> int | None:
        """The turn from which the context lacked a line. None if the order's prompt held it.

        `first` is the first turn whose context could hold it.
        """
        contexts, now = self._contexts, self.turn
        if not contexts.is_written:
            kept = contexts.mode.turns_kept or 0
            return None if contexts.mode.holds_everything or first + kept > now else first + kept
        if await self._holds(needed, now, contexts.found(now)):
            return None
        rewrites = [turn for turn in contexts.rewrites if first < turn <= now]
        dropped = [turn for turn in rewrites if needed["line"] in contexts.rewrites[turn]]
        start = max(dropped, default=first)
        if not await self._holds(needed, start, []):
            return start
        turns = [start, *(turn for turn in rewrites if turn > start)]
        if not turns[1:]:  # The context has only grown since, so it holds the fact still.
            return None
        held, lost = 0, len(turns) - 1
        while lost - held > 1:
            middle = (held + lost) // 2
            is_held = await self._holds(needed, turns[middle], [])
            held, lost = (middle, lost) if is_held else (held, middle)
        return turns[lost]

    async def _holds(self, needed: NeededLine, turn: int, found: list[list[str]]) -> bool:
        """Whether a turn's context, with these results of searches, has the fact of a line."""
        contexts = self._contexts
        lines = contexts.at(turn)
        verbatim = {event.line for event in _events_in(chain(lines, *found))}
        if needed["line"] in verbatim or self._send is None:
            return needed["line"] in verbatim
        if not (found or lines):
            return False
        others = [each for each in self._needed if each != needed and each["line"] not in verbatim]
        # A context may have merged two lines into one fact, which an old line would contradict.
        later = [each for each in others if each["report"] >= contexts.reports[turn]]
        for given in (later, others):
            if await self._answers(needed, turn, lines, found, given, self._send):
                return True
        return False

    async def _answers(
        self,
        needed: NeededLine,
        turn: int,
        lines: list[str],
        found: list[list[str]],
        given: list[NeededLine],
        send: Send,
    ) -> bool:
        """Whether the player answers the order from a context, beside the reports of `given`."""
        reports = [each["report"] for each in given]
        name = (self._order["report"], turn, bool(found), *reports, *[needed["line"]] * bool(given))
        if name not in self._readings:
            context = as_messages(lines)
            for report in reports:  # Whole, so that nothing points to the line.
                text = self._record["board"]["reports"][report - 1].replace(needed["line"], "")
                is_later = report >= self._contexts.reports[turn]
                context.insert(len(context) * is_later, {"role": "user", "content": text})
            dialogue = self._dialogue
            past = SystemsPast(dialogue.memory, dialogue.episode)
            past.give(context, found)
            prompt = Prompt((), dialogue.episode.view().text)
            request = ChatRequest(
                past.messages(dialogue.messages()[0], prompt), dialogue.tools, False
            )
            for number in range(_TRIES):
                reply = await send((*name, number), request)
                if (held := self._is_right(reply)) is not None:
                    break
            self._readings[name] = ContextProbe(
                turn=turn, given=reports, reply=reply.reply, held=held
            )
        if (held := self._readings[name]["held"]) is None:
            raise _Unread
        return held

    @cached_property
    def _dialogue(self) -> Dialogue:
        """As it stood before the first try at the order's report."""
        before = self._contexts.last_turns.get(self._order["report"] - 1, 0)
        return Dialogue.from_record(self._record, before + 1)

    def _is_right(self, reply: ProbeReply) -> bool | None:
        dialogue = self._dialogue.fork()
        dialogue.reply(reply.reply, finish_reason=reply.finish_reason)
        view: Any = (episode := dialogue.episode).view()
        if view.number == self._order["report"]:
            return None
        return episode.game.orders(episode.state)[self._place]["mark"] == "right"
