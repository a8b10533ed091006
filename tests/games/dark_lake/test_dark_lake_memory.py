"""What is held of Dark Lake's map, how walks are judged from it, and that it is needed to win."""

from itertools import product
from random import Random

import pytest

import phantom_gym
from phantom_gym.core.exploits import Seat
from phantom_gym.core.facts import Fact
from phantom_gym.games.dark_lake.game import DarkLake
from phantom_gym.games.dark_lake.rules import walk
from tests.support.dark_lake import cells_under, is_safe, lake, shortest_way
from tests.support.game_checks import refereed_calls


def positions(level, seeds):
    """Each position of the reference's games, with all that was shown."""
    for seed in range(seeds):
        episode = lake(seed, level)
        known = DarkLake.knowledge(episode.view())
        while not episode.done:
            yield episode, known
            step = episode.act("walk", **DarkLake.best_action(known).arguments)
            known = known.after(episode.view(), step.result)


def in_the_dark(level, seeds):
    return ((episode, known) for episode, known in positions(level, seeds) if episode.steps)


def under(episode, action):
    return cells_under(episode.view().data["start"], action.arguments["moves"])


def test_a_walk_is_sound_exactly_when_it_meets_no_hole():
    rng, verdicts = Random(0), set()
    for episode, known in positions(4, 10):
        action = DarkLake.random_action(episode.view(), rng)
        safe = is_safe(episode.board["map"], under(episode, action))
        verdict = DarkLake.judge(known, action).verdict
        assert verdict == ("sound" if safe else "blunder")
        verdicts.add(verdict)
        if episode.steps:
            assert DarkLake.judge(known.with_only([]), action).verdict == "forced_guess"
    assert len(verdicts) == 2


@pytest.mark.parametrize("level", [1, 6, 12])
def test_the_needed_facts_are_enough_and_none_is_spare(level):
    rng, falls = Random(0), 0
    for episode, known in in_the_dark(level, 3):
        rows, data = episode.board["map"], episode.view().data
        sound, tried = DarkLake.best_action(known), DarkLake.random_action(episode.view(), rng)
        mistake = None if is_safe(rows, under(episode, tried)) else tried
        falls += mistake is not None

        def proves(facts, episode=episode, data=data, sound=sound, mistake=mistake):
            told = {tuple(data["start"]): "F", tuple(data["target"]): "F"}
            told |= {fact.cell: fact.content for fact in facts}
            shows = mistake is None or "H" in map(told.get, under(episode, mistake))
            return shows and all(told.get(cell) == "F" for cell in under(episode, sound))

        needed = DarkLake.needed_facts(known, sound, mistake)
        assert needed and all(rows[row][col] == content for (row, col), content, _ in needed)
        assert proves(needed)
        assert DarkLake.judge(known.with_only(needed), sound).verdict == "sound"
        for spare in needed:
            assert not proves([fact for fact in needed if fact != spare])
    assert falls


def test_the_first_view_needs_no_memory_and_later_only_the_two_ends_are_in_view():
    for episode, known in positions(2, 1):
        facts, data = known.live_facts(), episode.view().data
        assert [fact.content for fact in facts] == ["H"] * 13 + ["F"] * 36
        in_view = sorted(list(fact.cell) for fact in facts if fact.in_view)
        if episode.steps:
            assert in_view == sorted([data["start"], data["target"]])
        else:
            assert len(in_view) == 49
            assert DarkLake.needed_facts(known, DarkLake.best_action(known), None) == []


def test_holding_every_hole_tells_the_ice_and_one_fewer_does_not():
    for episode, known in in_the_dark(3, 2):
        holes = known.live_facts()[:17]
        best = DarkLake.best_action(known.with_only(holes))
        assert is_safe(episode.board["map"], under(episode, best))
        assert DarkLake.judge(known.with_only(holes), best).verdict == "sound"
        assert DarkLake.judge(known.with_only(holes[1:]), best).verdict == "forced_guess"


def test_with_part_of_the_map_no_short_walk_has_less_risk_than_the_best():
    rng, (episode, known) = Random(0), next(in_the_dark(1, 1))
    data = episode.view().data
    walks = [
        cells
        for length in range(1, 8)
        for moves in product("UDLR", repeat=length)
        if list((cells := cells_under(data["start"], moves))[-1]) == data["target"]
        and all(0 <= row < 6 and 0 <= col < 6 for row, col in cells)
    ]
    for _ in range(30):
        facts = rng.sample(known.live_facts(), 14)
        told = {fact.cell: fact.content for fact in facts}

        def danger(cells, told=told):
            letters = [told.get(cell) for cell in set(cells) - {cells[0], cells[-1]}]
            return letters.count("H"), letters.count(None)

        best = DarkLake.best_action(known.with_only(facts))
        assert danger(under(episode, best)) <= min(map(danger, walks))


def test_false_facts_still_give_an_accepted_walk():
    episode, known = next(in_the_dark(3, 1))
    all_holes = known.with_only([Fact(cell, "H") for cell in product(range(8), repeat=2)])
    best = DarkLake.best_action(all_holes)
    assert DarkLake.judge(all_holes, best).verdict == "forced_guess"
    assert episode.act("walk", **best.arguments).ok


def test_a_fact_that_is_left_out_is_gone_from_the_next_turn_on():
    episode = lake()
    known = DarkLake.knowledge(episode.view()).with_only([])
    way = shortest_way(episode.board["map"], *episode.board["crossings"][0])
    assert DarkLake.judge(known, walk(way)).verdict == "sound"
    result = episode.act("walk", moves=way).result
    assert len(known.after(episode.view(), result).live_facts()) == 2


@pytest.mark.parametrize("level", range(1, 11))
def test_the_notes_hold_the_whole_map(level):
    episode, known = next(in_the_dark(level, 1))
    glance = DarkLake.knowledge(episode.view())
    for memory in (known, glance.with_notes(known.notes())):
        assert list(map("".join, memory.recall().data["cells"])) == episode.board["map"]
    assert glance.with_notes(known.notes()[:-1]).recall() == glance.recall()


def share_won(policy, level, seeds):
    wins = 0
    for seed in range(seeds):
        episode = lake(seed, level)
        seat = Seat(DarkLake, "dark-lake", episode.view(), Random(seed))
        for tool, arguments in policy(seat):
            result = episode.act(tool, **arguments).result
            if episode.done:
                break
            seat.see(episode.view(), result)
        wins += episode.status == "won"
    return wins / seeds


@pytest.mark.parametrize("exploit", DarkLake.exploits(), ids=lambda exploit: exploit.name)
@pytest.mark.parametrize(
    ("level", "seeds"),
    [(4, 100), *(pytest.param(level, 500, marks=pytest.mark.slow) for level in (4, 5, 6, 9))],
)
def test_no_trick_wins_without_the_map(exploit, level, seeds):
    assert share_won(exploit.blind, level, seeds) <= 0.03


def test_a_player_that_keeps_the_map_would_pass_for_a_winning_trick():
    assert share_won(Seat.play_well, 4, 5) == 1
    assert not phantom_gym.play(lake(0, 4), phantom_gym.player("forgetful")).won


def test_the_referee_calls_a_fall_in_the_dark_a_lapse_and_names_its_hole():
    for seed in range(5):
        episode = lake(seed, 5)
        first, *_, fall = refereed_calls(episode, phantom_gym.player("span:0"))
        assert (first["verdict"], first["load"], first["needed"]) == ("sound", 0, [])
        assert (fall["verdict"], fall["load"]) == ("lapse", 12 * 12 - 2)
        ((row, col),) = [fact["cell"] for fact in fall["needed"] if fact["content"] == "H"]
        assert divmod(episode.game.truth(episode.state).fall[-1], 12) == (row, col)
        assert f"({row},{col}) was shown as a hole at turn 1" in fall["reason"]
