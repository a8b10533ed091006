"""A mistake, and the turns up to it: what the player knew, and how another reply would do."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from phantom_gym.core.chance import sample
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Cell, Fact
from phantom_gym.core.game import AnyGame
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.memory import Own, notes_were_cut
from phantom_gym.core.record import Call, Record, Turn, rebuild
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import GOOD_MOVES, MISTAKES
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, ReplyReader
from phantom_gym.judging.referee import Ledger, Referee
from phantom_gym.judging.replay import Replay, memory_of
from phantom_gym.runs.diagnoses import Play
from phantom_gym.runs.digest import episode_key

_MOVES_SAMPLED = 48
_END_OF_CUT_NOTES = re.compile(r"</notes>\n.+")
"""With the line that tells of the cut."""


class ProbeReply(NamedTuple):
    reply: str | Message
    finish_reason: str | None = None


class Mistake:
    """Something to diagnose. `name` tells it from the others of its episode."""

    def __init__(self, record: Record, name: int | str, needs_player: bool) -> None:
        self.record, self.needs_player = record, needs_player
        self.player, self.episode = str(record["player"]), episode_key(record)
        self.key = self.episode, name

    @property
    def labels(self) -> dict[str, Any]:
        """The keys that name its episode in a stored result."""
        names = ("player", "scenario", "entry", "seed", "rollout")
        return {name: value for name in names if (value := self.record.get(name)) is not None}

    def request_id(self, name: Iterable[Any]) -> str:
        """Names a request by what is sent, so two mistakes that need the same one share it."""
        text = json.dumps([*self.episode, *name])
        return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


class MistakenTurn(Mistake):
    """One bad move. A turn that has several counts once, since a probe asks for a whole reply."""

    def __init__(self, record: Record, turn: int, call: Call, decisive: bool) -> None:
        # An agent that keeps its own memory cannot be rewound, so it is not asked.
        super().__init__(record, turn, record["memory"] != Own.mode)
        self.turn, self.call, self.decisive = turn, call, decisive


def outcome_of(calls: Sequence[Call]) -> Play:
    """What a turn's judged calls come to. A refused call is a mistake."""
    verdicts = {call["verdict"] for call in calls}
    if verdicts & MISTAKES.keys() - {"unreadable"}:
        return "mistake"
    return "sound" if verdicts <= set(GOOD_MOVES) else "unreadable"


def moves_and_notes(turn: Turn) -> str:
    """What a reply did, without its wording."""
    moves = [(call["tool"], call["arguments"]) for call in turn["calls"]]
    return json.dumps([moves, turn["notes"]], sort_keys=True, default=str)


@dataclass
class Moment:
    """The game as it stood when a turn's prompt was sent."""

    record: Record
    turn: int
    """Counted from 1."""
    episode: Episode
    knowledge: Knowledge
    """All that the player had been shown."""

    @property
    def game(self) -> AnyGame:
        return self.episode.game

    @property
    def recorded(self) -> Turn:
        return self.record["turns"][self.turn - 1]

    @cached_property
    def facts(self) -> Sequence[Fact]:
        """The facts that can still matter. A memory mode that draws them all has none to lose."""
        return () if memory_of(self.record).recalls else self.knowledge.live_facts() or ()

    @cached_property
    def hidden(self) -> list[Fact]:
        return [fact for fact in self.facts if not fact.in_view]

    @cached_property
    def in_view(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.in_view]

    @cached_property
    def dialogue(self) -> Dialogue:
        return Dialogue.from_record(self.record, self.turn)

    @property
    def uncut(self) -> "Moment | None":
        """This moment with the whole of the last turn's notes, if the limit cut them."""
        turns, shown = list(self.record["turns"]), self.recorded["shown"]
        if self.turn == 1 or not notes_were_cut(turns)[self.turn - 2]:
            return None
        last = turns[self.turn - 2]
        written = ReplyReader(self.game).read(last["reply"], True, last["finish_reason"]).notes
        rest = (written or "")[len(last["notes"] or "") :]
        whole = _END_OF_CUT_NOTES.sub(lambda _: f"{rest}</notes>", shown, count=1)
        turns[self.turn - 1] = {**self.recorded, "shown": whole}
        return replace(self, record={**self.record, "turns": turns})

    def play(self, reply: ProbeReply) -> Turn:
        """The turn that another reply would have made."""
        dialogue = self.dialogue.fork()
        dialogue.reply(reply.reply, finish_reason=reply.finish_reason)
        return dialogue.turns_as_played[-1]

    def judge(self, reply: ProbeReply) -> Play:
        return outcome_of(self._referee.fork().judge_turn(self.play(reply)["calls"]))

    def excuses(self, move: Action, beliefs: Sequence[Fact]) -> bool:
        """Whether the move is no mistake for a player that holds these facts, which may be false.

        A judge distrusts facts that contradict each other, and may then call the move a guess.
        """
        return self._is_good(move, self.knowledge.with_only(beliefs))

    def luck(self, held: Sequence[Fact]) -> float:
        """The chance of a sound move from a player that holds only these facts, and guesses.

        It is the share of the moves that look good to that player which are good. One more good
        move is counted, so that it errs on the high side where few moves look good.
        """
        game, view, rng = self.game, self.episode.view(), Random(self.turn)
        legal = game.legal_actions(view) or [
            game.random_action(view, rng) for _ in range(_MOVES_SAMPLED)
        ]
        partial = self.knowledge.with_only(held)
        moves = [
            move for move in sample(rng, legal, _MOVES_SAMPLED) if self._is_good(move, partial)
        ]
        moves = moves or [game.best_action(partial)]
        return (1 + sum(self._is_good(move, self.knowledge) for move in moves)) / (1 + len(moves))

    def _is_good(self, move: Action, knowledge: Knowledge) -> bool:
        return self.game.judge(knowledge, move).verdict in GOOD_MOVES

    def token(self, cell: Cell) -> str:
        """What stands in a cell when all that was shown is drawn on the board."""
        return str(self._recalled[cell[0]][cell[1]])

    @cached_property
    def _recalled(self) -> list[list[str]]:
        return list(self.knowledge.recall().data["cells"])

    @cached_property
    def _referee(self) -> Referee:
        referee = Referee(rebuild(self.record), memory_of(self.record), facts=False, lapses=False)
        for turn in self.record["turns"][: self.turn - 1]:
            referee.judge_turn(turn["calls"])
        return referee


class Rewind:
    """A record's turns up to one of them, which is `now`."""

    def __init__(self, record: Record, turn: int) -> None:
        replay = Replay(rebuild(record), memory_of(record))
        self.moments: list[Moment] = []
        for number, stored in enumerate(record["turns"][:turn], 1):
            first, *_ = replay.take_turn(stored["calls"])
            self.moments.append(Moment(record, number, first.before, first.knowledge))
        self.now = self.moments[-1]

    def at(self, turn: int) -> Moment:
        return self.moments[turn - 1]

    @cached_property
    def ledger(self) -> Ledger:
        ledger = Ledger()
        for moment in self.moments:
            ledger.take_in(moment.turn, moment.facts)
        return ledger

    def trail(self, fact: Fact) -> dict[int, Fact]:
        """A fact as it stood at each turn since it was last shown. It may have moved meanwhile."""
        turn = self.now.turn
        trail = {turn: fact}
        while turn > 1 and not fact.in_view and (earlier := self._a_turn_earlier(fact, turn)):
            turn, fact = turn - 1, earlier
            trail[turn] = fact
        return trail

    def moved_after(self, turn: int) -> list[Fact]:
        """The turn's facts that do not lie out of view in the same cell a turn later."""
        return [
            fact
            for fact in self.at(turn).facts
            if fact._replace(in_view=False) not in self._carried(fact, turn)
        ]

    def _a_turn_earlier(self, fact: Fact, turn: int) -> Fact | None:
        """The fact that a player had to hold then, in order to know this one now."""
        alike = [each for each in self.at(turn - 1).facts if each.content == fact.content]
        in_place = [each for each in alike if each.cell == fact.cell]
        sources = (each for each in (*in_place, *alike) if fact in self._carried(each, turn - 1))
        return next(sources, next(iter(in_place), None))

    def _carried(self, fact: Fact, turn: int) -> Sequence[Fact]:
        """What a player that holds only this fact knows a turn later."""
        view = self.at(turn + 1).episode.view()
        return self.at(turn).knowledge.with_only([fact]).after(view, {}).live_facts() or ()
