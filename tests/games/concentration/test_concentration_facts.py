"""Concentration's facts, checked against every deal that they leave possible."""

from collections import Counter
from functools import cache
from itertools import permutations
from random import Random

import pytest

import phantom_gym
from phantom_gym.core.facts import Fact
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.judging.records import referee
from phantom_gym.judging.replay import replay

GAME = "concentration"
FORMS = pytest.mark.parametrize("show_mismatch", [True, False])
CELLS = [["owl", "fox", "bell"], ["kite", "owl", "fox"], ["bell", "kite", "."]]


def calls_of(*places, **options):
    dialogue = phantom_gym.Dialogue(
        phantom_gym.make(GAME, board={"cells": CELLS}, pairs=4, **options), "window:0"
    )
    for row, col in places:
        dialogue.reply(f'{{"row": {row}, "col": {col}}}')
    return [turn["calls"][0] for turn in referee(dialogue.record())["turns"]]


def fact(row, col, content, shown):
    return {"cell": [row, col], "content": content, "shown": shown, "changes": 0}


def test_a_look_needs_nothing_and_a_match_needs_the_partner():
    calls = calls_of((0, 0), (0, 1), (1, 1), (0, 0))
    assert [call["load"] for call in calls] == [0, 0, 0, 2]
    assert [call["needed"] for call in calls] == [[], [], [], [fact(0, 0, "owl", 3)]]


def test_a_lapse_names_the_partner_that_was_passed_over():
    last = calls_of((0, 0), (0, 1), (1, 1), (0, 1))[-1]
    assert (last["verdict"], last["needed"]) == ("lapse", [fact(0, 0, "owl", 3)])
    assert last["reason"].endswith("(0,0) was shown as owl at turn 3.")


def test_a_repeated_guess_in_the_strict_form_rests_on_the_mismatch():
    last = calls_of((0, 0), (0, 1), (0, 0), (0, 1), show_mismatch=False)[-1]
    assert (last["verdict"], last["needed"]) == ("lapse", [fact(0, 0, "no match for (0,1)", 3)])


@cache
def deals(pictures):
    return set(permutations(pictures))


def is_sure(view, facts, tile, pictures):
    """Whether the tile matches the face-up one, or else has one partner, in every possible deal."""
    layout, possible = view.layout, deals(tuple(sorted(pictures)))
    for cell, content, _ in facts:
        at, other = layout.tile_at[cell], layout.tile_named.get(content.split()[-1])
        possible = [
            d for d in possible if (d[at] == content if other is None else d[at] != d[other])
        ]
    left = [at for at, mark in enumerate(view.marks) if mark != "-"]
    seen = [layout.tile_at[cell] for cell, content, _ in facts if content in pictures]
    if view.face_up is None and tile not in seen and len(left) > 2:
        return False  # A first flip of a new tile is a look, wherever its partner may lie.
    for at in set(range(len(pictures))) - set(left):
        possible = [deal for deal in possible if deal[at] == pictures[at]]
    partners = {at for deal in possible for at in left if at != tile and deal[at] == deal[tile]}
    return len(partners) == 1 and view.face_up in (None, *partners)


def check_needed(position, pictures):
    game, known, call = position.before.game, position.knowledge, position.call
    view, played = known.view, Action(call["tool"], call["arguments"])
    is_mistake = call["verdict"] != "sound"
    sound = Action(**call["better"]) if is_mistake else played
    tile, facts = view.layout.tile_of(sound), known.live_facts()
    in_view, out_of_view = game.knowledge(view).live_facts(), [f for f in facts if not f.in_view]
    was_sure = is_sure(view, in_view + out_of_view, tile, pictures)

    def are_enough(some):
        partial = known.with_only(in_view + some)
        return (
            game.judge(partial, sound).verdict == "sound"
            and (not was_sure or is_sure(view, in_view + some, tile, pictures))
            and (not is_mistake or game.judge(partial, played).verdict == "blunder")
        )

    needed = [Fact(tuple(each["cell"]), each["content"]) for each in call["needed"]]
    assert set(needed) <= set(out_of_view) and call["load"] == len(out_of_view)
    assert are_enough(needed)
    assert not any(are_enough([f for f in needed if f != spare]) for spare in needed)
    assert needed or call["verdict"] != "lapse"
    return call["verdict"], min(len(needed), 2)


@FORMS
def test_the_needed_facts_are_enough_and_none_is_spare(show_mismatch):
    kinds = Counter()
    for seed in range(8):
        for name in ("reference", "sloppy:0.5", "random"):
            episode = phantom_gym.make(GAME, seed, pairs=3 + seed % 2, show_mismatch=show_mismatch)
            dialogue = phantom_gym.Dialogue(episode, "window:0")
            play_dialogue(dialogue, phantom_gym.player(name, seed))
            for position in replay(referee(dialogue.record())):
                kinds[check_needed(position, episode.native_board.pictures)] += 1
    assert kinds.keys() >= {("sound", 0), ("sound", 1), ("sound", 2), ("lapse", 1), ("lapse", 2)}


@FORMS
def test_a_fact_that_is_left_out_serves_while_in_view_and_is_then_gone(show_mismatch):
    episode = phantom_gym.make(GAME, board={"cells": CELLS}, pairs=4, show_mismatch=show_mismatch)
    known = episode.game.knowledge(episode.view())
    for row, col in (0, 0), (0, 1), (0, 2):
        episode.act("flip", row=row, col=col)
        known = known.after(episode.view(), {})
        assert known.live_facts() and all(each.in_view for each in known.live_facts())
        known = known.with_only([])
        assert known.live_facts() == []
        assert known.recall().data == episode.game.knowledge(episode.view()).recall().data


@FORMS
def test_false_facts_still_give_a_legal_move_and_a_verdict(show_mismatch):
    rng = Random(0)
    for seed in range(40):
        episode = phantom_gym.make(GAME, seed, pairs=4, show_mismatch=show_mismatch)
        game, cells = episode.game, [(row, col) for row in range(3) for col in range(3)]
        contents = ["owl", "fox", "cat", "dog", "elk", "no match for (0,1)", "no match for (9,9)"]
        while not episode.done:
            facts = [Fact(rng.choice(cells), rng.choice(contents)) for _ in range(seed)]
            known = game.knowledge(episode.view()).with_only(facts)
            best, other = game.best_action(known), game.random_action(episode.view(), rng)
            assert episode.fork().act("flip", **best.arguments).ok
            assert 0 <= game.judge(known, other).regret <= 1
            episode.act("flip", **other.arguments)


@FORMS
def test_a_longer_span_scores_more(show_mismatch):
    def score(name):
        episodes = (phantom_gym.make(GAME, seed, show_mismatch=show_mismatch) for seed in range(10))
        return sum(phantom_gym.play(e, phantom_gym.player(name)).score for e in episodes)

    assert score("span:0") < score("span:1") < score("span:2") < score("span:40")
    assert score("span:40") == score("reference")
