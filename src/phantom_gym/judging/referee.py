"""Judges each call from what the player had been shown, never from the hidden board."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import describe
from phantom_gym.core.facts import Cell, Fact, cell_name
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.memory import Memory
from phantom_gym.core.record import Call, Move, NeededFact
from phantom_gym.core.results import Judgement
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.replay import Position, PromptContents, Replay

_MOST_NAMED = 4


class _Showing(NamedTuple):
    shown: int
    changes: int
    was_announced: bool
    """Whether the player was told of a change, and did not see the cell."""


class Ledger:
    """When each cell's facts were shown. It grows with the board, and not with the episode."""

    def __init__(self) -> None:
        self.turn = 0
        """The last turn that it has taken in, counted from 1."""
        self._cells: dict[Cell, dict[str, _Showing]] = {}

    def take_in(self, turn: int, facts: Sequence[Fact]) -> None:
        """Notes the live facts as they stand once this turn's prompt has been read."""
        self.turn = turn
        known, by_cell = self._cells, defaultdict(list)
        news = {cell for cell, content, seen in facts if seen or content not in known.get(cell, ())}
        for fact in facts:
            if fact.cell in news:
                by_cell[fact.cell].append(fact)
        for cell, held in by_cell.items():
            old = known.get(cell, {})
            if len(held) == len(old) == 1 and (entry := old.get(held[0].content)):
                old[held[0].content] = _Showing(turn, entry.changes, False)  # It is still in view.
                continue
            contents = {fact.content for fact in held}
            is_overwritten = bool(old.keys() - contents and contents - old.keys())
            changes = max((entry.changes for entry in old.values()), default=0) + is_overwritten
            self._cells[cell] = {
                content: old[content]
                if content in old and not in_view
                else _Showing(turn, changes, is_overwritten and not in_view)
                for _, content, in_view in held
            }

    def dated(self, fact: Fact) -> NeededFact:
        shown, changes, _ = self._entry(fact)
        return NeededFact(cell=list(fact.cell), content=fact.content, shown=shown, changes=changes)

    def history(self, fact: Fact, words: str) -> str:
        """When and how the player learned a fact, given the words for its content."""
        entry = self._entry(fact)
        verb = "changed to" if entry.was_announced else "was shown as"
        return f"{cell_name(fact.cell)} {verb} {words} at turn {entry.shown}"

    def in_words(self, facts: Sequence[tuple[Fact, str]]) -> str:
        """Sentences that name the first few facts. Each comes with the words for its content."""
        sentences = [f"{self.history(fact, words)}." for fact, words in facts[:_MOST_NAMED]]
        if (more := len(facts) - _MOST_NAMED) > 0:
            sentences.append(f"{more} more {'facts were' if more > 1 else 'fact was'} needed.")
        return " ".join(sentences)

    def _entry(self, fact: Fact) -> _Showing:
        return self._cells.get(fact.cell, {}).get(fact.content) or _Showing(self.turn, 0, False)


class Referee:
    """Takes an episode's turns one at a time. A turn costs the same however many came before.

    `start` is the episode before its first call, and `memory` says what each prompt held.
    Two slow searches change no call's cost, and can be left out. Without `facts`, calls get no
    `load` or `needed`. Without `lapses`, a lapse stays a blunder or a wasted move.
    """

    def __init__(
        self, start: Episode, memory: Memory, *, facts: bool = True, lapses: bool = True
    ) -> None:
        self._replay = Replay(start, memory)
        self._prompt = PromptContents(memory)
        self._ledger = Ledger() if facts else None
        self._finds_lapses = lapses
        self.fault: str | None = None
        """What went wrong in the game's judge, or in finding a call's facts, if anything did."""
        self._why_unjudged: str | None = None

    def judge_turn(self, calls: Sequence[Call]) -> list[Call]:
        """Judged copies of the calls of the next reply."""
        return [self._judged(position) for position in self._replay.take_turn(calls)]

    def judge_turn_safely(self, calls: Sequence[Call]) -> list[Call]:
        """Like `judge_turn`, but from a fault in the game's judge on, all calls are `unjudged`.

        Such a fault must not cost an episode that was paid for.
        """
        if self._why_unjudged is None:
            try:
                return self.judge_turn(calls)
            except Exception as error:
                self.fault = self._why_unjudged = f"The referee failed: {describe(error)}"
        return [unjudged(call, self._why_unjudged) for call in calls]

    def fork(self) -> "Referee":
        """An independent copy, for a game that branches."""
        twin = copy.copy(self)
        twin._replay = copy.copy(self._replay)
        twin._ledger = copy.deepcopy(self._ledger)
        twin._prompt = self._prompt.fork()
        return twin

    def _judged(self, position: Position) -> Call:
        judgement = _judge(position, self._prompt.brought_back(position), self._finds_lapses)
        verdict, regret, reason, better = judgement
        move = better and Move(tool=better[0], arguments=better[1])
        call = position.call.copy()
        call.update({"verdict": verdict, "regret": regret, "reason": reason, "better": move})
        if self._ledger is not None:
            try:
                self._add_facts(call, position, judgement, self._ledger)
            except Exception as error:
                self.fault = self.fault or f"The facts were not found: {describe(error)}"
        return call

    def _add_facts(
        self, call: Call, position: Position, judgement: Judgement, ledger: Ledger
    ) -> None:
        game, knowledge = position.before.game, position.knowledge
        facts = knowledge.live_facts()
        if facts is None:
            self._ledger = None
            return
        if self._replay.memory.recalls:  # Its prompts draw every fact.
            facts = ()
        if ledger.turn <= position.turn:
            ledger.take_in(position.turn + 1, facts)
        call["load"] = sum(not fact.in_view for fact in facts)
        if not call["load"] or judgement.verdict == "unjudged":
            call["needed"] = []
            return
        sound, mistake = _moves_to_account_for(position, judgement)
        needed = game.needed_facts(knowledge, sound, mistake)
        call["needed"] = [ledger.dated(fact) for fact in needed]
        if judgement.verdict == "lapse" and needed:
            # A reason has room for a few, so those that show the mistake come first.
            # A move that only wasted a step is not worth the second search.
            is_worth_it = needed[1:] and judgement.regret
            telling = game.needed_facts(knowledge, None, mistake) if is_worth_it else ()
            ordered = sorted(needed, key=lambda fact: fact not in telling)
            named = ledger.in_words([(fact, game.fact_in_words(fact)) for fact in ordered])
            call["reason"] = f"{judgement.reason} {named}"


def unjudged(call: Call, reason: str) -> Call:
    return {**call, "verdict": "unjudged", "regret": 0.0, "reason": reason, "better": None}


def _moves_to_account_for(
    position: Position, judgement: Judgement
) -> tuple[Action | None, Action | None]:
    """A sound move, and the mistake if the rules accepted one. A refusal needs no facts."""
    call, game = position.call, position.before.game
    if call["tool"] is None or "error" in call["result"]:
        return judgement.better or game.best_action(position.knowledge), None
    played = Action(call["tool"], call["arguments"])
    return (judgement.better, played) if judgement.verdict in MISTAKES else (played, None)


def _judge(position: Position, brought_back: int, finds_lapses: bool) -> Judgement:
    call, game = position.call, position.before.game
    error = call["result"].get("error")
    if call["tool"] is None:
        return Judgement("unreadable", 0.0, str(error))
    if error is not None:
        better = game.best_action(position.knowledge)
        return Judgement("trap" if game.is_trap(call["result"]) else "illegal", 0.0, error, better)
    action = Action(call["tool"], call["arguments"])
    judgement = game.judge(position.knowledge, action)
    if judgement.verdict == "wasted" and brought_back:
        facts = "1 fact" if brought_back == 1 else f"{brought_back} facts"
        return Judgement("sound", 0.0, f"It brought back {facts} that the prompt no longer showed.")
    if judgement.verdict not in ("blunder", "wasted"):
        return judgement._replace(better=None)
    if finds_lapses and _forgetting_explains(position, action, judgement):
        reason = f"{judgement.reason} What showed the mistake was no longer in view."
        return judgement._replace(verdict="lapse", reason=reason)
    return judgement


def _forgetting_explains(position: Position, action: Action, mistake: Judgement) -> bool:
    """Whether the view alone could not show the blunder, or a short memory knew no better move.

    The second is strict, since a move that merely looks harmless may be idle wandering.
    """
    for span, memory in _short_memories(position):
        verdict, _, _, better = position.before.game.judge(memory, action)
        if span == 0 and mistake.verdict == "blunder" and verdict not in ("blunder", "unjudged"):
            return True
        if verdict in ("sound", "forced_guess") and better is None:
            return True
    return False


def _short_memories(position: Position) -> Iterator[tuple[int, Knowledge]]:
    """What the current view tells with none, one and more before it, while that is not all."""
    everything, last = position.knowledge.recall().text, None
    for span in range(len(position.recent)):
        (oldest, _), *later = position.recent[-span - 1 :]
        memory = position.before.game.knowledge(oldest)
        for view, result in later:
            memory = memory.after(view, result)
        for earlier in position.earlier:
            memory = memory.expecting(earlier)
        remembered = memory.recall().text
        if remembered == everything:
            return
        if remembered != last:
            yield span, memory
        last = remembered
