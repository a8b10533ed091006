"""What players are told is true."""

import json
import re

import pytest

import phantom_gym
from phantom_gym.core.record import rebuild
from phantom_gym.core.scenario import FREE_CALLS
from phantom_gym.games.phantom.game import PhantomGrid
from phantom_gym.games.phantom.rules.options import SCENARIOS
from tests.support.phantom import MEMORY_SCENARIOS, SCENARIO_IDS, fixed

PROMISE = "Given enough steps, this board can be won without a guess."


def test_a_player_who_forgets_the_flashes_has_to_guess_but_can_win():
    (scenario,) = (each for each in SCENARIOS if each.id == "flash_fade_minefield_7x7")
    assert "has to guess" in scenario.description and "cannot" not in scenario.description
    wins = 0
    for seed in range(10):
        episode, verdicts = phantom_gym.make(scenario.id, seed), set()
        while not episode.done:
            known = PhantomGrid.knowledge(episode.view())
            move = PhantomGrid.best_action(known)
            verdicts.add(PhantomGrid.judge(known, move).verdict)
            episode.act(move.tool, **move.arguments)
        assert "forced_guess" in verdicts
        wins += episode.status == "won"
    assert wins


@pytest.mark.parametrize("name", SCENARIO_IDS)
def test_spare_steps_change_no_score_and_no_briefing_says_so(name):
    episode = phantom_gym.make(name)
    assert episode.briefing.endswith(PROMISE) and "earn more" not in episode.briefing
    episode.act("get_status")
    assert phantom_gym.play(episode, phantom_gym.player("reference")).score == 1


def test_only_the_calls_named_as_free_cost_no_step():
    episode = phantom_gym.make("directional_trap_8x8")
    count, names = re.search(r"first (\d+) calls to these: ([^.]+)\.", episode.briefing).groups()
    for tool in episode.tools:
        tried = episode.fork()
        tried.act(tool.name)
        assert (tried.state.steps == 0) == (tool.name in names.split(", "))
    for _ in range(FREE_CALLS + 1):
        episode.act("get_session_info")
    assert (int(count), episode.state.steps) == (FREE_CALLS, 1)


def test_a_win_is_promised_only_where_it_can_be_had():
    short = phantom_gym.make("directional_trap_8x8", max_steps=4)
    assert short.briefing.endswith(PROMISE)
    assert rebuild(phantom_gym.Dialogue(short).record()).briefing == short.briefing
    sizes = {"rows": 2, "cols": 2, "hazards": 1, "open": 1}
    coin_toss = {key: v for key, v in fixed("o.", ".X").board.items() if key != "par"}
    loaded = phantom_gym.make("cascading_deduction_11x11", board=coin_toss, **sizes)
    assert "without a guess" not in loaded.briefing


@pytest.mark.parametrize("name", MEMORY_SCENARIOS)
def test_a_flash_in_mid_reply_is_explained(name):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(name), tool_calls="text")
    dialogue.reply(json.dumps([{"tool": "get_status"}] * 3))
    system, *_, latest = (message["content"] for message in dialogue.messages())
    assert '"flashes"' in latest and "Flash at step" not in latest
    assert '"flashes"' in system and "or the signal of a safe cell" in system
    for content in re.findall(r'"content": ("\w+")', latest):
        assert content in system or content[1].isdigit()


@pytest.mark.parametrize("name", [*SCENARIO_IDS, "concentration"])
def test_perfect_memory_does_not_also_ask_to_remember(name):
    system = phantom_gym.Dialogue(phantom_gym.make(name), "perfect").messages()[0]["content"]
    assert "stays drawn on the board, even what the rules say is hidden again" in system
    assert "remember" not in system.lower()


def test_keys_that_only_flash_are_not_said_to_show_as_items():
    flashes = [{"step": 0, "keys": 3}]
    briefing = phantom_gym.make("decoy_minefield_8x10", flashes=flashes, no_guess=False).briefing
    assert "a covered decoy shows as *" in briefing
