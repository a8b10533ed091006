import inspect
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import typer

from phantom_gym import evaluate
from phantom_gym.api.evaluate import play_and_save
from phantom_gym.cli import build_app
from phantom_gym.cli.terminal import episode_progress
from phantom_gym.core.memory import Window
from phantom_gym.core.registry import find_scenario
from phantom_gym.evaluation.plan import Setup, plan_entries
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.reports.comparison import compare
from tests.support.runs import LAKE, clean_workplace, walk  # noqa: F401


def test_evaluate_and_eval_take_exactly_the_settings():
    _, _, *keywords = inspect.signature(evaluate).parameters.values()
    assert [keyword.name for keyword in keywords] == list(RunSettings.model_fields)
    defaults = {keyword.name: keyword.default for keyword in keywords}
    assert RunSettings.read(**defaults | {"run_id": "r"}) == RunSettings.read(run_id="r")
    flags = [flag.name for flag in typer.main.get_command(build_app()).commands["eval"].params]
    mcp = "mcp", "mcp_port", "mcp_timeout"
    assert flags == ["model", "scenario", *mcp, "config", *RunSettings.model_fields, "verbose"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"rollouts": None}, "--rollouts must be a whole number, at least 1; got None"),
        ({"concurrency": 0}, "--concurrency must be a whole number from 1 to 10000"),
        ({"parallel": True}, "--parallel must be a whole number"),
        ({"n": "3"}, "-n must be a whole number"),
        ({"seed": None}, "The seed must be"),
        ({"temperature": float("inf")}, "--temperature must be a number, at least 0"),
        ({"out": None}, "--out must be a path"),
        ({"run_id": 3}, "--run-id must be text"),
        ({"system_prompt": Path("p.txt")}, "--system-prompt must be text"),
        ({"model_args": "api_key=secret"}, "--model-args must be a dict; got a str.$"),
        ({"model_args": {"cache_read_input_token_cost": "x"}}, "token_cost in --model-args must"),
    ],
)
def test_a_wrong_setting_is_named(given, words):
    with pytest.raises(ValueError, match=words):
        evaluate("reference", LAKE, **given)


def test_a_misspelt_setting_names_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'rollouts'"):
        RunSettings.read(rolouts=2)


def test_numpys_numbers_count_as_numbers():
    settings = RunSettings.read(n=np.int64(2), temperature=np.float32(0.5), max_cost=1)
    assert (type(settings.n), settings.temperature, settings.max_cost) == (int, 0.5, 1)


def test_one_scenario_can_stand_in_a_run_twice():
    settings = RunSettings.read(n=2, run_id="r")
    setups = [
        Setup.of(find_scenario(LAKE), {"grid_size": size}, settings)._replace(label=f"lake-{size}")
        for size in (3, 5)
    ]
    for _ in range(2):
        result = play_and_save(
            plan_entries(walk, setups, settings), lambda n: episode_progress(Counter(), n)
        )
    assert [(s.scenario, s.episodes) for s in result.run.summary()] == [
        ("lake-3", 2),
        ("lake-5", 2),
    ]
    assert [len(record["board"]["map"]) for record in result.run.episodes()] == [3, 3, 5, 5]
    assert result.run.path.read_text().count("\n") == 4
    with pytest.raises(ValueError, match="Two entries"):
        plan_entries(walk, setups[:1] * 2, settings)


def test_compare_names_prompts_that_are_worded_differently(monkeypatch):
    def run(memory="window:2", **settings):
        return evaluate(walk, LAKE, memory=memory, **settings)

    first = run()
    assert not compare([first, run(seed=1), run("full")]).notes
    monkeypatch.setattr(Window, "explanation", "Reworded.")
    assert "prompts of frozen-lake are worded differently" in compare([first, run()]).notes[0]
