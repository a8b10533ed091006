"""Judges each call in a record from what the player had been shown, never from the board."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.record import Record, rebuild
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View

_LONGEST_SHORT_MEMORY = 8


class Moment(NamedTuple):
    """One call of a record, with the game around it."""

    turn: int
    call: Record
    before: Episode
    after: Episode
    knowledge: Knowledge
    """All that the player had been shown when it wrote this call."""
    earlier: tuple[Action, ...]
    """The accepted calls before it in the same reply, whose results it had yet to see."""
    turn_start: Episode
    recent: tuple[tuple[View, Result], ...] = ()
    """The last few views before this reply, oldest first, each with the result that led to it.
    It is empty under the memory mode `perfect`, where nothing leaves the view."""


def replay(record: Mapping[str, Any]) -> Iterator[Moment]:
    """Plays a record's calls again, on its stored board."""
    episode = rebuild(record)
    seen: tuple[tuple[View, Result], ...] = ((episode.view(), {}),)
    learned = episode.game.knowledge(seen[0][0])
    kept = max(_LONGEST_SHORT_MEMORY, episode.game.memory_span)
    perfect = record.get("memory") == "perfect"
    for index, turn in enumerate(record["turns"]):
        turn_start, known, recent = episode, learned, () if perfect else seen
        earlier: tuple[Action, ...] = ()
        to_come = sum(call["tool"] is not None for call in turn["calls"])
        for call in turn["calls"]:
            before, accepted = episode, None
            if call["tool"] is not None:
                episode, to_come = episode.fork(), to_come - 1
                step = episode.act(call["tool"], **call["arguments"])
                view = episode.view()
                learn = learned.after_unseen if to_come and not perfect else learned.after
                learned = learn(view, step.result)
                seen = seen if to_come else (*seen[-kept:], (view, step.result))
                accepted = Action(step.tool, step.arguments) if step.ok else None
            yield Moment(index, call, before, episode, known, earlier, turn_start, recent)
            if accepted is not None and to_come:
                known, earlier = known.expecting(accepted), (*earlier, accepted)


def judge(moment: Moment) -> Judgement:
    call, game = moment.call, moment.before.game
    error = call["result"].get("error")
    if call["tool"] is None:
        return Judgement("unreadable", 0.0, error)
    if error is not None:
        verdict = "trap" if call["result"].get("trap") else "illegal"
        return Judgement(verdict, 0.0, error, game.best_action(moment.knowledge))  # type: ignore[arg-type]
    action = Action(call["tool"], call["arguments"])
    judgement = game.judge(moment.knowledge, action)
    if judgement.verdict not in ("blunder", "wasted"):
        return judgement._replace(better=None)
    if _forgetting_explains(moment, action, judgement):
        reason = f"{judgement.reason} What showed the mistake was no longer in view."
        return judgement._replace(verdict="lapse", reason=reason)
    return judgement


def _forgetting_explains(moment: Moment, action: Action, mistake: Judgement) -> bool:
    """Whether the view alone could not show the blunder, or a short memory knew no better move.

    The second is strict, since a move that merely looks harmless may be idle wandering.
    """
    for span, memory in _short_memories(moment):
        verdict, _, _, better = moment.before.game.judge(memory, action)
        if span == 0 and mistake.verdict == "blunder" and verdict not in ("blunder", "unjudged"):
            return True
        if verdict in ("sound", "forced_guess") and better is None:
            return True
    return False


def _short_memories(moment: Moment) -> Iterator[tuple[int, Knowledge]]:
    """What the current view tells with none, one and more before it, while that is not all."""
    everything, last = moment.knowledge.recall().text, None
    for span in range(len(moment.recent)):
        (oldest, _), *later = moment.recent[-span - 1 :]
        memory = moment.before.game.knowledge(oldest)
        for view, result in later:
            memory = memory.after(view, result)
        for earlier in moment.earlier:
            memory = memory.expecting(earlier)
        remembered = memory.recall().text
        if remembered == everything:
            return
        if remembered != last:
            yield span, memory
        last = remembered


def referee(record: Record) -> Record:
    """Fills in each call's `verdict`, `regret`, `reason` and `better`, and returns the record."""
    for moment in replay(record):
        verdict, regret, reason, better = judge(moment)
        moment.call.update(
            verdict=verdict, regret=regret, reason=reason, better=better and better._asdict()
        )
    return record
