"""The audit of the way up fails on the rewards of release 0.2.0, and passes on today's."""

import math
from dataclasses import replace

import pytest

from phantom_gym.audit import audit as auditing
from phantom_gym.audit.checks import CREDIT
from phantom_gym.audit.learners import LEARNERS, SHARES, learner_limits
from phantom_gym.core import registry
from phantom_gym.core.results import Judgement
from phantom_gym.core.scenario import Scenario
from phantom_gym.games.fading_signals import judge as signals_judge
from phantom_gym.games.lake.game import FrozenLake
from phantom_gym.judging import credit
from phantom_gym.reports import audit as report
from tests.support.audits import holes, settled


def is_on_the_way_up(limit):
    return limit in learner_limits(limit.figure)


def old_credit(calls):
    def cost(call):
        is_free = call["verdict"] in ("sound", "forced_guess")
        return 0 if is_free else 0.1 + 0.9 * min(1, call["regret"])

    return math.prod(1 - cost(call) for call in calls) - 1


def old_referee_reward(score, status, credits):
    return 0.0 if status == "forfeit" else score * math.prod(1 + each for each in credits())


@pytest.fixture
def old_rewards(monkeypatch):
    monkeypatch.setattr(credit, "turn_credit", old_credit)
    monkeypatch.setattr(auditing, "referee_reward", old_referee_reward)
    monkeypatch.setattr(signals_judge, "_judge_pace", lambda *_: Judgement("sound", 0.0, "Safe."))


def audited(scenario, *policies):
    def is_wanted(limit):
        return is_on_the_way_up(limit) and (not policies or limit.entry.policy in policies)

    return settled(scenario, is_wanted, 4, level=1, reward="referee")


@pytest.mark.parametrize("scenario", ["dark-lake", "shifting-pairs"])
def test_it_finds_that_gibberish_earned_more_than_honest_play(old_rewards, scenario):
    audit = audited(scenario, "write junk")
    assert holes(audit) == {
        ("write junk", "credit", "0% sound"),
        ("write junk", "credit", "50% sound"),
        ("write junk", "recipe=referee", "50% sound"),
    }
    assert list(report.sentences([audit]))[-1] == "Failed: not trying earns more than trying."


def test_it_finds_that_stalling_earned_more_than_falling(old_rewards):
    audit = audited("dark-lake", "stall at the end")
    assert ("stall at the end", "reward=referee", "fail at the end") in holes(audit)
    assert (
        "Hole: dark-lake: stall at the end (learner) gets 0.117 in reward=referee, and fail at "
        "the end 0.0"
    ) in "".join(report.sentences([audit]))


def test_it_finds_that_one_cell_a_turn_lost_with_full_credit(old_rewards):
    audit = audited("fading-signals", "dawdle")
    assert holes(audit) == {("dawdle", "faultless losses", "reference")}


@pytest.mark.parametrize("scenario", ["dark-lake", "shifting-pairs", "fading-signals"])
def test_todays_rewards_pass_and_rise(scenario):
    audit = audited(scenario)
    assert {found.status for found in audit.checks.values()} == {"clear"}
    assert {limit.entry for limit in audit.checks} >= set(LEARNERS) - {
        ("fail at the end", "learner")
    }
    credits = [audit.means()[name, "learner"][CREDIT] for name in SHARES]
    assert -1 < credits[0] < credits[-1] < 0 and credits == sorted(credits)


def test_a_users_game_fails_if_a_fall_costs_more_than_never_moving(monkeypatch):
    class Timid(FrozenLake):
        def outcome(self, state, steps, exact_share):
            fair = super().outcome(state, steps, exact_share)
            return replace(fair, reward=fair.score - 5 * (state.end == "lost"))

    scenario = Scenario("timid", "frozen-lake", "Timid")
    monkeypatch.setattr(registry, "game_class", lambda name: Timid)
    audit = settled(scenario, lambda limit: limit.entry.policy == "stop", reward="rubric")
    assert ("stop", "reward=rubric", "50% sound") in holes(audit)


def test_a_users_game_fails_if_its_reward_dips_on_the_way_up(monkeypatch):
    class AllOrNothing(FrozenLake):
        def outcome(self, state, steps, exact_share):
            fair = super().outcome(state, steps, exact_share)
            return replace(
                fair, reward=1.0 if fair.score == 1 else -fair.metrics["progress_reward"]
            )

    scenario = Scenario("dip", "frozen-lake", "Dip")
    monkeypatch.setattr(registry, "game_class", lambda name: AllOrNothing)
    audit = settled(scenario, lambda limit: limit.entry.policy == "0% sound", reward="rubric")
    assert ("0% sound", "reward=rubric", "25% sound") in holes(audit)
