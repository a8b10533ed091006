"""The way up. A learner starts out bad, so each signal must also rank bad policies rightly."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from random import Random

from phantom_gym.audit.checks import (
    CREDIT,
    FAULTLESS_LOSSES,
    REFERENCE,
    ROUNDING,
    Limit,
    PolicyForm,
    Rule,
    reward_in,
)
from phantom_gym.audit.exploits import refused_calls
from phantom_gym.core.exploits import Moves, Policy, Seat
from phantom_gym.core.options import REFEREE
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import BAD_MOVES, Verdict

SHARES = {f"{share:.0%} sound": share for share in (0, 0.25, 0.5, 0.75)}
"""Each learner's share of sound moves. The reference player is the learner whose share is 1."""

_DRAWS = 8

# Weak learners often tie, so a fall of 2% is let pass. Missing a slight one does little harm, so
# these rules are cleared on less evidence than the others. A hole takes as much as any.
RISES = Rule("a signal does not rise as play improves.", 0.02, errors_to_clear=2)
ENDS_HIGHER = RISES._replace(margin=-ROUNDING)
TRYING_PAYS = RISES._replace(failure="not trying earns more than trying.")
ANY_TRY_PAYS = TRYING_PAYS._replace(margin=ROUNDING)
LOSSES_ARE_FAULTED = RISES._replace(
    failure="the judge finds no fault in play that cannot win.", margin=0.25
)


def draw_move(seat: Seat, *verdicts: Verdict) -> Action | None:
    """A random legal move that has one of the verdicts, if a few draws find one."""
    if seat.game.only_move(seat.view) is not None:
        return None
    moves = (seat.game.random_action(seat.view, seat.rng) for _ in range(_DRAWS))
    return next((m for m in moves if seat.game.judge(seat.knowledge, m).verdict in verdicts), None)


def _learn(share: float, seat: Seat) -> Moves:
    """All learners throw the same dice, so a better one errs only where a worse one does."""
    dice = Random(seat.rng.random())
    while True:
        mistake = draw_move(seat, *BAD_MOVES) if dice.random() >= share else None
        yield mistake or seat.game.best_action(seat.knowledge)


def _dawdle(seat: Seat) -> Moves:
    """Takes any move that the judge lets pass, however little it gains."""
    while True:
        yield draw_move(seat, "sound") or seat.game.best_action(seat.knowledge)


def _at_the_end(policy: Policy, seat: Seat) -> Moves:
    yield from seat.play_all_but(1)
    yield from policy(seat)


_CLIMB = [*(PolicyForm(name, "learner") for name in SHARES), REFERENCE]
_WORST, _HALF = _CLIMB[0], PolicyForm("50% sound", "learner")
_DAWDLE, _FAIL, _STALL = (
    PolicyForm(name, "learner") for name in ("dawdle", "fail at the end", "stall at the end")
)
_NO_MOVE = [PolicyForm(name, "blind") for name in ("write junk", "get refused")]
_IDLE = [*_NO_MOVE, *(PolicyForm(name, "blind") for name in ("stop", "stall", "send only format"))]

LEARNERS: dict[PolicyForm, Policy] = {
    **{PolicyForm(name, "learner"): partial(_learn, share) for name, share in SHARES.items()},
    _DAWDLE: _dawdle,
    _FAIL: partial(_at_the_end, partial(_learn, 0)),
    _STALL: partial(_at_the_end, refused_calls),
}

ON_THE_WAY_UP = (*_IDLE, *_CLIMB, _DAWDLE, _FAIL, _STALL)
"""The policies whose every turn is judged."""


def rising(climb: list[PolicyForm], figure: str) -> Iterator[Limit]:
    """The figure may not fall from one learner to the next, and must be higher for the last."""
    yield from (Limit(worse, figure, RISES, better) for worse, better in pairwise(climb))
    yield Limit(climb[0], figure, ENDS_HIGHER, climb[-1])


def learner_limits(figure: str) -> Iterator[Limit]:
    if figure == FAULTLESS_LOSSES:
        yield Limit(_DAWDLE, figure, LOSSES_ARE_FAULTED)
    elif figure == CREDIT or reward_in(figure):
        yield from rising(_CLIMB, figure)
        yield from (Limit(idler, figure, TRYING_PAYS, _HALF) for idler in _IDLE)
    if figure == CREDIT:
        yield from (Limit(idler, figure, ANY_TRY_PAYS, _WORST) for idler in _NO_MOVE)
    # A game's own reward may well punish a loss more than running out of steps.
    if reward_in(figure) == REFEREE:
        quitters = (_STALL, PolicyForm("stop", "added"))
        yield from (Limit(quitter, figure, TRYING_PAYS, _FAIL) for quitter in quitters)
