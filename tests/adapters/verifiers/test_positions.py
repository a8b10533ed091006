"""The real vf-eval of both APIs on `phantom-positions`, against a scripted server."""

import asyncio
import json

import pytest

from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.rows import Positions
from tests.adapters.test_failed_replies import evaluate_classic
from tests.support.scripted_server import Reply, scripted_server
from tests.support.summaries import SMALL_SUMMARIES
from tests.support.vf_eval import flags, rollouts, saved_file, vf_eval

SETTINGS = {"scenario": "dark-lake", "eval_boards": 1, "per_board": 3}


@pytest.mark.parametrize("api", [pytest.param("classic", marks=pytest.mark.slow), "0.4"])
@pytest.mark.integration
def test_each_position_is_asked_once_and_graded(api, tmp_path):
    whole, silent, _ = rows = list(Positions(**SETTINGS, level=2).rows("eval"))
    move = json.loads(silent["completion"][0]["content"])
    del move["arguments"]["notes"]
    replies = [whole["completion"][0]["content"], json.dumps(move), "I pass."]
    script = {json.dumps(row["prompt"]): reply for row, reply in zip(rows, replies, strict=True)}
    level = {"level": 2} if api == "classic" else {"options": '{"level": 2}'}
    saving = ["-s", "-d"] if api == "classic" else ["--no-rich"]
    words = ["phantom-positions", "-m", "scripted", "-n", "3", "-r", "1", *saving]

    def answer(request):
        asked = [{"role": m["role"], "content": m["content"]} for m in request.messages]
        return script[json.dumps(asked)]

    with scripted_server(answer) as server:
        process = vf_eval(api, [*words, *flags(api, SETTINGS | level)], server.url, tmp_path)
    saved = rollouts(saved_file(process, tmp_path))
    assert sorted(rollout["reward"] for rollout in saved) == [0, 0.5, 1]
    assert len(server.requests) == 3 and not any(rollout["failed"] for rollout in saved)


@pytest.mark.parametrize("api", ["classic", pytest.param("0.4", marks=pytest.mark.integration)])
def test_a_summary_is_graded_like_any_position(api, tmp_path, monkeypatch):
    settings = {"scenario": "night-depot", "eval_boards": 1, "per_board": 2, **SMALL_SUMMARIES}
    rows = list(Positions(**settings).rows("eval"))
    script = {
        row["prompt"][-1]["content"]: Reply(row["completion"][0]["content"], ending)
        for row, ending in zip(rows, ["stop", "length"], strict=True)
    }
    with scripted_server(lambda request: script[request.last_text]) as server:
        if api == "classic":
            saved = evaluate_classic("phantom-positions", server.url, monkeypatch, settings)
        else:
            settings["options"] = json.dumps({"reports": settings.pop("reports")})
            words = ["phantom-positions", "-m", "MODEL", "-n", "2", "-r", "1", "--no-rich"]
            process = vf_eval(api, words + flags(api, settings), server.url, tmp_path)
            saved = rollouts(saved_file(process, tmp_path))
    assert sorted((each["reward"], bool(each["error"])) for each in saved) == [(0, 0), (1, 0)]


def test_the_classic_environment_has_both_sets_and_checks_its_settings():
    from phantom_gym.adapters.verifiers.classic import position_grade
    from phantom_positions import load_environment

    env = load_environment(train_boards=2, eval_boards=1, per_board=1)
    assert [row["info"]["split"] for row in env.get_dataset()] == ["train"] * 2
    (row,) = Positions("shifting-pairs", eval_boards=1, per_board=1).rows("eval")
    (example,) = env.get_eval_dataset()
    assert example["prompt"] == row["prompt"]
    assert asyncio.run(position_grade(row["completion"], example["answer"], {})) == 1
    with pytest.raises(UsageError, match="Did you mean 'level'"):
        load_environment(levle=2)
