"""Finds out whether a function keeps state between calls, which rewinding cannot undo."""

from phantom_gym.core.facts import Fact
from phantom_gym.evaluation.diagnosis.investigation import (
    Ask,
    Investigation,
    ProbeRequest,
    quiz_request,
)
from phantom_gym.evaluation.diagnosis.quiz import Quiz, read_answers
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply, moves_and_notes, outcome_of

_TRIES_TO_CONFIRM = 3


def is_steady(investigation: Investigation) -> bool:
    """Whether several repeats were all alike, so that the player seems not to sample."""
    repeated = investigation.repeated
    return len(repeated) == 1 and repeated.total() >= _TRIES_TO_CONFIRM


async def shows_state(investigation: Investigation, ask: Ask) -> bool:
    """Whether a function's replies depend on its earlier calls, as a replay in order shows."""
    gap, is_whole = investigation.first_gap, True
    for moment in investigation.rewind.moments:
        if gap and moment is gap[0].moment and await _quiz_changes(*gap, ask):
            return True
        request = ProbeRequest("replay", moment, number=-2)
        reply = await ask(request)
        if moves_and_notes(moment.play(reply)) != moves_and_notes(moment.recorded):
            is_whole = False
            if await _now_fails(request, reply, ask):
                return True
    # Only its earlier turns lead it to the mistake.
    return (
        is_whole
        and moves_and_notes(investigation.rewind.now.recorded) not in investigation.repeated
    )


async def _quiz_changes(quiz: Quiz, lost: Fact, ask: Ask) -> bool:
    """Whether the quiz that lacked a fact now has it, or comes out very differently."""
    again = Quiz(quiz.moment, quiz.about)
    for number in range(_TRIES_TO_CONFIRM):  # A function may act on every second or third call.
        again.answers = read_answers(*await ask(quiz_request("replay", again)))
        is_back = number == 0 and again.mark(lost) == "right"
        fewer, more = sorted([len(again.known), len(quiz.known)])
        if again.answers is not None and (is_back or more - fewer > max(1, more / 4)):
            return True
    return False


async def _now_fails(request: ProbeRequest, reply: ProbeReply, ask: Ask) -> bool:
    """Whether a turn that was sound gets one and the same mistake again and again."""
    moment = request.moment
    if outcome_of(moment.recorded["calls"]) != "sound" or moment.judge(reply) != "mistake":
        return False
    for _ in range(_TRIES_TO_CONFIRM):
        if moment.play(await ask(request))["calls"] != moment.play(reply)["calls"]:
            return False
    return True
