"""Finds out whether a function keeps state between calls, which rewinding cannot undo."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager

from phantom_gym.core.facts import Fact
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.diagnosis.investigation import (
    Ask,
    Investigation,
    ProbeRequest,
    quiz_request,
)
from phantom_gym.evaluation.diagnosis.quiz import Quiz, read_answers
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply, moves_and_notes, outcome_of
from phantom_gym.runs.diagnoses import KEEPS_STATE, Diagnosis

_log = logging.getLogger(__name__)

MOST_REPLAYS = 5
"""How many of a function's episodes are played again."""

_BEST_REPLAY_TURNS = 12
"""A replay of so many turns is long enough to need memory, and still cheap."""
_TRIES_TO_CONFIRM = 3


class StateTest:
    """Holds a function's diagnoses back, until replays have shown whether they can be trusted."""

    def __init__(self, name: str) -> None:
        self._name, self._held = name, list[Diagnosis]()
        self._to_replay: list[tuple[Investigation, Diagnosis]] = []

    def hold(self, investigation: Investigation, diagnosis: Diagnosis) -> None:
        self._held.append(diagnosis)
        if not investigation.is_reproduced:
            self._to_replay.append((investigation, diagnosis))
            self._to_replay.sort(key=lambda pair: abs(pair[1]["turn"] - _BEST_REPLAY_TURNS))
            del self._to_replay[MOST_REPLAYS:]

    async def finish(
        self, asking: Callable[..., AbstractContextManager[Ask]], earlier: list[Diagnosis]
    ) -> list[Diagnosis]:
        """The diagnoses to store, which are none if a replay failed."""
        signs = []
        for investigation, diagnosis in self._to_replay:
            with asking(investigation) as ask:
                signs.append(await _shows_state(investigation, ask))
                diagnosis["lost_at"] = None if signs[-1] else diagnosis["lost_at"]
        if len(signs) < len(self._to_replay) or not self._held:
            return []
        # A single sign can be the chance of a function that samples, whose repeats then differ.
        repeats = (each.repeated for each, _ in self._to_replay)
        is_steady = all(len(own) == 1 and own.total() >= _TRIES_TO_CONFIRM for own in repeats)
        is_known = any(each["player"] == self._name and "keeps_state" in each for each in earlier)
        if is_known or sum(signs) >= (1 if is_steady else 2):
            _log.warning("%s %s", one_line(self._name), KEEPS_STATE)
            for diagnosis in self._held:
                diagnosis.pop("notes_cut", None)
                diagnosis.update({"cause": "unclear", "lost_at": None, "lost_by": None})
                diagnosis["keeps_state"] = True
        return self._held


async def _shows_state(investigation: Investigation, ask: Ask) -> bool:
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
    mistake = moves_and_notes(investigation.rewind.now.recorded)
    return is_whole and mistake not in investigation.repeated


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
