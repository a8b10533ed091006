import copy
import json
import pickle
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phantom_gym
from phantom_gym.cli import main

ONE_OF_EACH = ["fog_key_hunt_8x8", "frozen-lake", "ascii-grid-maze", "concentration"]


def test_there_are_18_scenarios(capsys):
    with pytest.raises(SystemExit) as exit_:
        main(["list", "--json"])
    assert exit_.value.code == 0
    listed = [scenario["id"] for scenario in json.loads(capsys.readouterr().out)]
    assert sorted(listed) == sorted(phantom_gym.scenarios())
    assert len(listed) == 18


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: phantom_gym.make("frozen_lake"), "Did you mean 'frozen-lake'.*concentration"),
        (lambda: phantom_gym.make(None), "Unknown scenario None"),
        (lambda: phantom_gym.make("frozen-lake", gridsize=4), "Did you mean 'grid_size'"),
        (lambda: phantom_gym.make("frozen-lake", reward="openenv"), "rubric, custom, score"),
        (lambda: phantom_gym.make("frozen-lake", max_steps=0), "from 1 to 100000"),
        (lambda: phantom_gym.make("frozen-lake", seed=-1), "seed must be"),
        (lambda: phantom_gym.make("frozen-lake", seed="1"), "seed must be"),
        (lambda: phantom_gym.make("frozen-lake", board=[1]), "board must be"),
        (lambda: phantom_gym.player("referee"), "Did you mean 'reference'"),
    ],
)
def test_wrong_use_is_a_value_error_that_lists_what_exists(call, says):
    with pytest.raises(ValueError, match=says):
        call()


def test_numpy_numbers_count_as_numbers():
    episode = phantom_gym.make("directional_trap_8x8", np.int64(3), hazards=np.int32(9))
    assert episode.board == phantom_gym.make("directional_trap_8x8", 3, hazards=9).board
    assert episode.act("Flag_Cell", Row=np.int64(0), col=np.float32(0)).arguments == {
        "row": 0,
        "col": 0,
    }


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_tools_have_valid_schemas_that_take_their_examples(name):
    for tool in phantom_gym.make(name).tools:
        jsonschema.Draft202012Validator.check_schema(tool.schema)
        jsonschema.validate(tool.example, tool.schema)
        assert tool.description


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_acting_after_the_end_changes_nothing(name):
    episode = phantom_gym.make(name)
    outcome = phantom_gym.play(episode, phantom_gym.player("reference"))
    episode.stop("forfeit")
    for tool in episode.tools:
        step = episode.act(tool.name, **tool.example)
        assert (step.ok, step.reward, step.done) == (False, 0, True)
    assert (episode.outcome(), episode.status) == (outcome, "won")


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_an_episode_can_be_copied_and_pickled(name):
    episode = phantom_gym.make(name, max_steps=3000)
    for _ in range(1500):
        episode.act("no_such_tool")
    for twin in (copy.deepcopy(episode), pickle.loads(pickle.dumps(episode))):
        assert (twin.view().text, twin.steps) == (episode.view().text, episode.steps)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from(ONE_OF_EACH), st.data())
def test_no_arguments_can_raise(name, data):
    episode = phantom_gym.make(name)
    tool = data.draw(st.sampled_from(episode.tools))
    step = episode.act(tool.name, **{param: data.draw(JSON) for param in tool.example})
    assert step.ok or step.result["error"]
    assert 0 <= episode.outcome().score <= 1


@pytest.mark.parametrize(
    "code",
    [
        "import phantom_gym; phantom_gym.make('frozen-lake')",
        "from phantom_gym.cli import build_app; build_app()(['--help'], standalone_mode=False)",
    ],
)
def test_heavy_libraries_load_late(code):
    heavy = {"litellm", "openenv", "matplotlib", "scipy"}
    check = f"{code}\nimport sys; loaded = {heavy} & sys.modules.keys(); assert not loaded, loaded"
    subprocess.run([sys.executable, "-c", check], check=True, stdout=subprocess.DEVNULL)
