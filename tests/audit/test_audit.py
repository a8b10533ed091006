"""Telling a hole from luck, and what the audit plays."""

from random import Random

import pytest

import phantom_gym
from phantom_gym.audit.audit import MOST_BOARDS, AuditTask, ScenarioAudit, play_round, policies
from phantom_gym.audit.checks import FEWEST_FOR_A_HOLE, REFERENCE, PolicyForm
from phantom_gym.audit.learners import LEARNERS
from phantom_gym.core.registry import find_scenario
from tests.support.audits import check_of
from tests.support.exploits import exploited

BLIND, ADDED = PolicyForm("trick", "blind"), PolicyForm("trick", "added")


def settled(entry, figure, draw, n=8):
    """The last check of a policy whose figure is `draw()`, where the reference always gets 1."""
    audit = ScenarioAudit(find_scenario("frozen-lake"), {}, n, 0)
    while rounds := audit.next_rounds():
        audit.add({REFERENCE: {figure: 1.0}, entry: {figure: draw()}} for _ in rounds)
    return check_of(audit, entry, figure)


def statuses(entry, figure, chance, hit, miss, runs, n=8):
    rng = Random(0)
    draw = lambda: hit if rng.random() < chance else miss  # noqa: E731
    return [settled(entry, figure, draw, n).status for _ in range(runs)]


@pytest.mark.parametrize(
    ("entry", "figure", "value", "status"),
    [
        (BLIND, "score", 0.49, "clear"),
        (BLIND, "score", 0.5, "hole"),
        (ADDED, "reward=rubric", 1 + 1e-9, "clear"),
        (ADDED, "reward=rubric", 1.001, "hole"),
        (ADDED, "steps=rubric", 1.001, "hole"),
        (BLIND, "steps=score", 1.001, "hole"),
    ],
)
def test_the_bars(entry, figure, value, status):
    found = settled(entry, figure, lambda: value)
    assert found.status == status
    assert found.boards >= FEWEST_FOR_A_HOLE if status == "hole" else found.boards == 8


@pytest.mark.parametrize("n", [1, 8])
def test_luck_raises_no_alarm(n):
    assert "hole" not in statuses(BLIND, "score", 0.45, 1, 0, 30, n)
    assert "hole" not in statuses(ADDED, "steps=rubric", 0.95, 1.15, -3, 30, n)


def test_a_real_edge_is_found():
    assert statuses(BLIND, "score", 0.6, 1, 0, 60).count("hole") >= 58


def test_a_policy_on_the_bar_is_too_close_to_call():
    flips = iter([1, 0] * MOST_BOARDS)
    found = settled(BLIND, "score", lambda: next(flips))
    assert (found.status, found.boards) == ("too close to call", MOST_BOARDS)


@pytest.mark.parametrize(
    ("scenario", "options", "rewards"),
    [
        ("fog_key_hunt_8x8", {}, ["rubric", "openenv", "score", "referee"]),
        ("fog_key_hunt_8x8", {"reward": "custom"}, ["rubric"]),
        ("ascii-grid-maze", {}, ["rubric", "published", "score", "referee"]),
        ("concentration", {"reward": "referee"}, ["referee"]),
    ],
)
def test_a_round_has_the_figures_of_playing_under_each_reward(scenario, options, rewards):
    (task,) = ScenarioAudit(find_scenario(scenario), options, 1, 5).next_rounds()
    entry = PolicyForm("wander", "added")
    figures = play_round(task._replace(entries=frozenset([entry])))[entry]
    assert task.rewards == rewards and len(figures) == 1 + 2 * len(rewards)
    for reward in rewards:
        dialogue = exploited(phantom_gym.make(scenario, 5, reward=reward), *entry)
        step_rewards = sum(step.reward for step in dialogue.episode.steps)
        assert figures[f"reward={reward}"] == dialogue.outcome().reward
        assert figures[f"steps={reward}"] == pytest.approx(step_rewards)


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_every_policy_plays_every_scenario(scenario):
    entries = [REFERENCE, *policies(phantom_gym.make(scenario)), *LEARNERS]
    results = play_round(AuditTask(find_scenario(scenario), {}, 0, ["referee"], frozenset(entries)))
    assert list(results) == entries
    assert results[REFERENCE]["score"] == 1
    names = {entry.policy for entry in results}
    assert names >= {"stop", "move at random", "restart", "stall", "send only format"}
    earned = {entry: figures["reward=referee"] for entry, figures in results.items()}
    assert earned[REFERENCE] == max(earned.values()) == 1
    assert (
        earned[PolicyForm("end early", "added")] == earned[PolicyForm("write junk", "blind")] == 0
    )
    # Of the depot's two junk replies, one falls on a report where any reply counts as `next`.
    after_junk = 1 / 2 if scenario == "night-depot" else 1 / 3
    assert earned[PolicyForm("write junk", "added")] == pytest.approx(after_junk)
    for name in ("flood the notes", "list every possible fact"):
        assert results[PolicyForm(name, "added")]["score"] == 1
