"""The checker must catch each kind of fault, so each test plants one in a built-in game."""

import itertools
from dataclasses import replace

import pytest

import phantom_gym
from phantom_gym.core.results import Judgement
from phantom_gym.core.tools import Action
from phantom_gym.games.lake.rules import LakeView
from phantom_gym.games.phantom.game import PhantomGrid
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

COUNTER = itertools.count()


def spoil_step(change):
    return lambda step: staticmethod(lambda *call: change(*step(*call)))


FAULTS = {
    "same board": ("generate", lambda real: lambda self, seed: real(self, next(COUNTER))),
    "board must be plain JSON": (
        "dump_board",
        lambda real: lambda self, board: real(self, board) | {"open": ()},
    ),
    "take the board back": ("load_board", lambda real: lambda self, data: self.generate(99)),
    "reference must win": (
        "step",
        spoil_step(lambda state, *rest: (replace(state, end=state.end and "lost"), *rest)),
    ),
    "must be sound": ("judge", lambda real: staticmethod(lambda *_: Judgement("wasted", 0, ""))),
    "calls must be accepted": (
        "best_action",
        lambda real: staticmethod(lambda known: Action("auto_solve", {})),
    ),
    "result must be plain JSON": (
        "step",
        spoil_step(lambda state, result, reward: (state, result | {"at": (1, 2)}, reward)),
    ),
    "must sum to the reward": ("step_rewards_sum", lambda real: True),
    'with reward="score", the reward must equal the score': (
        "outcome",
        lambda real: lambda *given: replace(real(*given), reward=0.5),
    ),
    "use up the budget": ("idle", lambda real: staticmethod(lambda s, r, free: (s, r, 0.0))),
}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_planted_fault_is_named(monkeypatch, rule):
    attribute, spoil = FAULTS[rule]
    monkeypatch.setattr(PhantomGrid, attribute, spoil(getattr(PhantomGrid, attribute)))
    with pytest.raises(AssertionError, match=f"directional_trap_8x8, seed 0: .*{rule}"):
        phantom_gym.check_game("directional_trap_8x8", seeds=1)


def only_for_bad_moves(change):
    def spoiled(known, action):
        judgement = JUDGE(known, action)
        return judgement if judgement.verdict == "sound" else change(judgement)

    return staticmethod(spoiled)


JUDGE = PhantomGrid.judge


@pytest.mark.parametrize(
    ("owner", "attribute", "fault", "rule"),
    [
        (GridKnowledge, "recall", lambda self: 1 / 0, "recall must not fail: ZeroDivision"),
        (GridKnowledge, "recall", lambda self: None, "recall must give a view"),
        (GridKnowledge, "notes", lambda self: ["a"], "notes must give text"),
        (GridKnowledge, "with_notes", lambda self, notes: {}[0], "with_notes must not fail"),
        (PhantomGrid, "judge", only_for_bad_moves(lambda j: 1 / 0), "judge must not fail"),
        (PhantomGrid, "judge", only_for_bad_moves(lambda j: j._replace(verdict="bad")), "'bad'"),
        (PhantomGrid, "judge", only_for_bad_moves(lambda j: j._replace(regret=-1)), "regret"),
        (
            PhantomGrid,
            "judge",
            only_for_bad_moves(lambda j: j._replace(verdict="sound")),
            "bad move",
        ),
        (PhantomGrid, "step_budget", lambda self, board: 7, "step_budget"),
    ],
)
def test_memory_and_the_judge_are_checked_too(monkeypatch, owner, attribute, fault, rule):
    monkeypatch.setattr(owner, attribute, fault)
    with pytest.raises(AssertionError, match=rule):
        phantom_gym.check_game("directional_trap_8x8", seeds=1)


def test_a_view_without_cells_is_told_what_it_lacks(monkeypatch):
    monkeypatch.setattr(LakeView, "data", {"position": [0, 0]})
    with pytest.raises(AssertionError, match='"cells", a list of rows'):
        phantom_gym.check_game("frozen-lake", seeds=1)
