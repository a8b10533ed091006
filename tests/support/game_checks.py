"""Helpers for the tests of the games."""

import json
from collections import Counter
from pathlib import Path

import phantom_gym
from phantom_gym.core.drawing import Label
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.judging.records import referee

_CASES = json.loads((Path(__file__).parent.parent / "cases" / "replies.json").read_text("utf-8"))


def reply_cases(game):
    return [case for case in _CASES["cases"] if case["game"] == game]


def assert_reply_case(case):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(case["game"]))
    dialogue.reply(case["reply"])
    played = [{"tool": s.tool, "arguments": s.arguments} for s in dialogue.episode.steps]
    assert played == case["actions"]
    prompt = dialogue.messages()[-1]["content"]
    assert ("could not be read" in prompt) == (not case["actions"])
    if "notes" in case:
        assert f"<notes>{case['notes']}</notes>" in prompt


def direction_read(game, reply, memory=None):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(game), memory)
    dialogue.reply(reply)
    step = dialogue.episode.last_step
    return step and step.arguments["direction"]


def walk(episode, *directions):
    """Makes the moves, and returns the last step."""
    return [episode.act("move", direction=direction) for direction in directions][-1]


def judge_move(episode, direction):
    game = episode.game
    return game.judge(game.knowledge(episode.view()), Action("move", {"direction": direction}))


def refereed_calls(episode, player):
    dialogue = phantom_gym.Dialogue(episode, "window:0")
    play_dialogue(dialogue, player)
    return judged_calls(dialogue.record())


def judged_calls(record):
    return [call for turn in referee(record)["turns"] for call in turn["calls"]]


def verdicts(episodes, player):
    return Counter(call["verdict"] for e in episodes for call in refereed_calls(e, player))


def words_drawn(view):
    """All the text in a view's picture."""
    return " ".join(shape.text for shape in view.drawing().shapes if isinstance(shape, Label))
