import json
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.core.record import rebuild
from tests.support.game_checks import judged_calls
from tests.support.phantom import fixed, reference_moves

CASES = Path(__file__).parents[3] / "cases"


@pytest.mark.parametrize("goal", ["flag", "safe"])
@pytest.mark.parametrize("safe_cells", [[], [(0, 1), (1, 0), (1, 1)]])
@pytest.mark.parametrize(("hit", "status", "score"), [(1, "won", 0.5), (2, "lost", 0)])
def test_a_win_needs_a_hazard_left_to_name(goal, safe_cells, hit, status, score):
    episode, hazards = fixed("o.X", "..X", goal=goal), [(0, 2), (1, 2)]
    for row, col in safe_cells + hazards[:hit]:
        episode.act("reveal_cell", row=row, col=col)
    step = episode.act("submit_solution", flagged_positions=hazards[hit:])
    outcome = episode.outcome()
    assert (episode.status, step.result["status"], outcome.score) == (status, status, score)
    assert outcome.won == (status == "won")


def test_a_stored_win_with_every_hazard_uncovered_still_replays():
    text = (CASES / "won_with_every_hazard_uncovered.json").read_text("utf-8")
    stored = [call for turn in json.loads(text)["turns"] for call in turn["calls"]]
    record = json.loads(text)
    assert [call["verdict"] for call in judged_calls(record)] == [c["verdict"] for c in stored]
    episode = rebuild(record)
    rewards = [episode.act(call["tool"], **call["arguments"]).reward for call in stored]
    assert rewards == [-1.3 if call["reward"] == -0.4 else call["reward"] for call in stored]
    assert (record["status"], episode.status) == ("won", "lost")
    assert episode.outcome().metrics == record["metrics"] | {"step_rewards": sum(rewards)}


def test_the_reward_ignores_how_calls_are_split_into_replies_but_the_referee_does_not():
    episode = phantom_gym.make("directional_trap_8x8")
    calls = [{"tool": s.tool, "arguments": s.arguments} for s in reference_moves(episode)]

    def played(replies):
        dialogue = phantom_gym.Dialogue(episode.restarted())
        for reply in replies:
            dialogue.reply(json.dumps(reply))
        record = dialogue.record()
        assert record["status"] == "won"
        return record["metrics"], {call["verdict"] for call in judged_calls(record)}

    (metrics, verdicts), (metrics_at_once, verdicts_at_once) = played(calls), played([calls])
    assert metrics == metrics_at_once
    assert metrics["guess_avoidance"] == 1
    assert (verdicts, verdicts_at_once) == ({"sound"}, {"sound", "blunder"})
