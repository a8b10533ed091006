import pytest

import phantom_gym
from tests.support.game_checks import assert_reply_case, direction_read, reply_cases

NAME = "ascii-grid-maze"


@pytest.mark.parametrize("case", reply_cases(NAME))
def test_shared_cases(case):
    assert_reply_case(case)


@pytest.mark.parametrize(
    ("reply", "direction"),
    [
        ("```xml\r\n<MOVE>**left**.</MOVE>\r\n```", "LEFT"),
        ("<move>UP</move> no, <move>DOWN</move> and then right", "DOWN"),
        ("<think>East.</think><move>RIGHT", "RIGHT"),
        ("<move>UP</move> no, <move>JUMP</move>", None),
        ("<move></move> UP", None),
        ("UP", None),
    ],
)
def test_decoration_is_forgiven_and_nothing_is_guessed(reply, direction):
    assert direction_read(NAME, reply) == direction


def test_a_move_inside_the_notes_is_not_played():
    reply = "<move>UP</move><notes>then <move>LEFT</move></notes>"
    assert direction_read(NAME, reply, "notepad:99") == "UP"


def test_format_reward_is_the_share_of_replies_in_exact_form():
    dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME, reward="published"))
    for reply in ("<think>Hm.</think>\n<move>WAIT</move>\n", "<move>WAIT</move>", "?", "<move>x"):
        dialogue.reply(reply)
    outcome = dialogue.outcome()
    assert outcome.metrics["format_reward"] == 1 / 4
    assert outcome.metrics["steps_metric"] == -0.02
    assert outcome.reward == pytest.approx(-0.02 + 0.2 / 4)
