"""The ways to win without remembering fail on the ladders, and win where a channel is open."""

import json
from dataclasses import replace
from random import Random

import pytest

import phantom_gym
from phantom_gym.audit.audit import ScenarioAudit, play_round
from phantom_gym.audit.checks import REFERENCE, PolicyForm
from phantom_gym.core.registry import all_scenarios, find_scenario, game_class
from phantom_gym.reports import audit as report
from tests.support import audits
from tests.support.audits import check_of
from tests.support.exploits import game_of

LADDERS = [s.id for s in all_scenarios() if game_class(s.game).is_ladder]
NO_MEMORY = PolicyForm("no memory", "memoryless")


def audited(scenario, n, **options):
    """The audit in this process, so that it sees what a test has patched."""
    audit = ScenarioAudit(find_scenario(scenario), options, n, 0)
    audit.add(map(play_round, audit.next_rounds()))
    return audit


def settled(scenario, win_rate, **options):
    audit, rng = ScenarioAudit(find_scenario(scenario), options, 8, 0), Random(0)
    while rounds := audit.next_rounds():
        audit.add(
            {REFERENCE: {"wins": 1.0}, NO_MEMORY: {"wins": float(rng.random() < win_rate)}}
            for _ in rounds
        )
    return check_of(audit, NO_MEMORY, "wins")


@pytest.mark.parametrize("channel", ["arguments", "refused calls", "errors"])
@pytest.mark.parametrize("ladder", LADDERS)
def test_carrying_state_wins_only_once_the_ladder_is_unsealed(ladder, channel, monkeypatch):
    def wins():
        policy, options = f"carry state in {channel}", {"level": 4, "max_steps": 200}
        games = [game_of(ladder, policy, "memoryless", seed, **options) for seed in range(5)]
        return sum(game.status == "won" for game in games)

    assert wins() == 0
    monkeypatch.setattr(game_class(ladder), "is_sealed", False)
    assert wins() == 5


def test_an_unsealed_ladder_fails_the_audit(monkeypatch):
    monkeypatch.setattr(game_class("dark-lake"), "is_sealed", False)
    entry = PolicyForm("carry state in arguments", "memoryless")
    audit = audits.settled("dark-lake", lambda limit: limit[:2] == (entry, "wins"), 1)
    assert check_of(audit, entry, "wins").status == "hole" and report.has_holes([audit])
    assert report.as_json([audit])["passed"] is False
    assert list(report.sentences([audit]))[-1].startswith("Failed: a ladder can be won")


def test_stalling_wins_a_lake_that_shows_its_map_again_after_a_refusal(monkeypatch):
    monkeypatch.setattr(game_class("dark-lake"), "exploits", staticmethod(tuple))
    assert game_of("dark-lake", "stall", "memoryless", level=4).status == "lost"

    real = game_class("dark-lake").observe

    def observe(game, state):
        view = real(game, state)
        return replace(view, cells=state.board.cells) if state.was_refused else view

    monkeypatch.setattr(game_class("dark-lake"), "observe", observe)
    assert game_of("dark-lake", "stall", "memoryless", level=4).status == "won"


def test_the_bar_on_wins_holds_for_ladders_from_level_4():
    assert settled("dark-lake", 0.1).status == "hole"
    assert settled("dark-lake", 0.1, level=9).status == "hole"
    never = settled("dark-lake", 0)
    assert never.status == "clear" and never.boards >= 100
    assert settled("dark-lake", 1, level=3) is None
    assert settled("concentration", 1) is None


def test_a_ladder_is_audited_at_level_4_unless_a_level_is_named(tmp_path):
    path = tmp_path / "low.json"
    path.write_text(json.dumps({"format": 1, "id": "low", "game": "dark-lake", "level": 2}))
    cases = [*((ladder, {}) for ladder in LADDERS), ("dark-lake", {"level": 1}), (path, {})]
    levels = []
    for name, options in cases:
        (task,) = ScenarioAudit(find_scenario(name), options, 1, 0).next_rounds()
        levels.append(phantom_gym.make(task.scenario, **task.options).game.options.level)
    assert levels == [4] * len(LADDERS) + [1, 2]


def test_the_audit_says_what_the_log_gives_away():
    fog, cluster = audited("fog_labyrinth_10x10", 1), audited("ambiguous_cluster_10x10", 1)
    in_fog, in_view = report.as_json([fog, cluster])["scenarios"]
    assert in_fog["no_memory"] < 0.7 and in_view["no_memory"] == 1
    assert "'use recall_log' needs no memory or notes, and scores 1.00" in in_fog["notes"][0]
    assert not any(limit.entry.form == "memoryless" for limit in cluster.checks)


def test_step_rewards_that_overpay_blind_play_get_a_note():
    audit = ScenarioAudit(find_scenario("frozen-lake"), {}, 1, 0)
    nothing = {"score": 0.0, "reward=rubric": 0.0, "steps=rubric": 0.0}
    dig = {PolicyForm("dig", "blind"): nothing | {"steps=rubric": 1.15}}
    audit.add([{REFERENCE: dict.fromkeys(nothing, 9.0), NO_MEMORY: nothing, **dig}])
    assert (
        "step rewards pay dig (blind) +1.15" in report.as_json([audit])["scenarios"][0]["notes"][0]
    )


def test_a_policy_that_fits_only_some_boards_is_judged_on_those():
    audit, honest = ScenarioAudit(find_scenario("dark-lake"), {}, 4, 0), {REFERENCE: {"score": 1.0}}
    audit.add(
        [honest, honest | {NO_MEMORY: {"score": 0.1}}, honest | {NO_MEMORY: {"score": 0.3}}, honest]
    )
    assert audit.means()[NO_MEMORY] == {"score": pytest.approx(0.2)}
    assert check_of(audit, NO_MEMORY, "score").boards == 2


def test_a_little_memory_is_held_to_a_bar_only_from_level_4():
    def has_a_bar(level):
        limits = audited("fading-signals", 1, level=level).checks
        return any(limit.entry.policy == "keep 2 facts" for limit in limits)

    assert has_a_bar(4) and not has_a_bar(2)
