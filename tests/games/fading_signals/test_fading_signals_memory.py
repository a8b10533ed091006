"""What Fading Signals asks of memory: its judge, its facts, and the players that forget."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import phantom_gym
from phantom_gym.audit.audit import policies
from phantom_gym.core.facts import Fact
from phantom_gym.core.tools import Action
from tests.support.exploits import exploited
from tests.support.game_checks import refereed_calls

NAME = "fading-signals"
GAME = phantom_gym.make(NAME).game


def reveal(*cells):
    return Action("reveal", {"cells": [list(cell) for cell in cells]})


def knowledge_of(rows, *moves, **options):
    episode = phantom_gym.make(NAME, board={"map": rows}, **options)
    known = GAME.knowledge(episode.view())
    for move in moves:
        assert episode.act(move.tool, **move.arguments).ok
        known = known.after(episode.view(), {})
    return known


def positions(level, seeds, **options):
    """The reference's knowledge before each of its moves."""
    for seed in seeds:
        episode, reference = (
            phantom_gym.make(NAME, seed, level=level, **options),
            phantom_gym.player("reference"),
        )
        while not episode.done:
            action = reference.act(episode.view(), None)
            yield reference.knowledge
            episode.act(action.tool, **action.arguments)


def covered(view):
    rows = enumerate(view.data["cells"])
    return [(r, c) for r, row in rows for c, token in enumerate(row) if token == "?"]


def hazards_among(view, facts, cells, pick):
    """The `min` or `max` in any layout that fits, by a solver that shares no code with the game."""
    places, rows = covered(view), enumerate(view.data["cells"])
    told = [((r, c), at) for r, row in rows for c, at in enumerate(row) if at.isdigit()]
    told += [fact[:2] for fact in facts]
    matrix = [[max(abs(r - y), abs(c - x)) == 1 for y, x in places] for (r, c), _ in told]
    counts = [*(int(at) for _, at in told), view.data["hazards"]]
    sign, ones = pick(1, -1), np.ones(len(places))
    best = milp(
        [-sign * ([*place] in cells) for place in places],
        constraints=LinearConstraint(np.array([*matrix, ones]), counts, counts),
        integrality=ones,
        bounds=Bounds(0, 1),
    )
    return round(-sign * best.fun)


def test_a_list_is_judged_by_the_chance_that_it_holds_a_hazard():
    known = knowledge_of(["oX..", "....", "....", "...o"])
    assert GAME.judge(known, reveal((2, 2), (0, 3))).verdict == "sound"
    for doubtful, risk in (
        ([(1, 1)], 1 / 3),
        ([(1, 1), (1, 0)], 2 / 3),
        ([(1, 1), (1, 0), (0, 1)], 1),
    ):
        verdict, regret, reason, better = GAME.judge(known, reveal((2, 2), *doubtful))
        assert (verdict, regret) == ("blunder", pytest.approx(risk))
        assert f"{100 * risk:.3g}%" in reason and GAME.judge(known, better).verdict == "sound"


@pytest.mark.parametrize(
    ("calls", "listed", "verdict"),
    [
        (13, 1, "sound"),
        (12, 1, "wasted"),
        (7, 2, "sound"),
        (6, 2, "wasted"),
        (1, 10, "wasted"),
        (1, 11, "sound"),
    ],
)
def test_a_list_that_leaves_out_proven_cells_must_keep_a_pace_that_can_finish(
    calls, listed, verdict
):
    known = knowledge_of(["oX..", "....", "....", "...o"], max_steps=calls)
    proven = GAME.best_action(known).arguments["cells"]
    assert known.view.safe_left == 13 and len(proven) == 11
    found = GAME.judge(known, reveal(*proven[:listed]))
    assert found.verdict == verdict and not found.regret
    assert found.better is None or GAME.judge(known, found.better).verdict == "sound"


@pytest.mark.parametrize(("level", "listed"), [(1, 1), (4, 1), (6, 2)])
def test_a_player_too_slow_to_win_loses_credit_for_most_turns(level, listed):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME, level=level), "perfect")
    reference = phantom_gym.player("reference")
    while not dialogue.done:
        cells = reference.act(dialogue.episode.view(), None).arguments["cells"]
        dialogue.reply(json.dumps({"tool": "reveal", "arguments": {"cells": cells[:listed]}}))
    assert dialogue.episode.status == "truncated" and set(dialogue.credits) <= {0, -0.5}
    assert dialogue.credits.count(-0.5) > len(dialogue.credits) / 2


def test_where_nothing_is_safe_only_the_least_risk_is_forced():
    known = knowledge_of(["oX..", "....", "....", "...X"])
    assert GAME.judge(known, reveal((2, 2))).verdict == "forced_guess"
    assert GAME.judge(known, GAME.best_action(known)).verdict == "forced_guess"
    assert GAME.judge(known, reveal((1, 1)))[:2] == ("blunder", pytest.approx(1 / 3 - 1 / 12))
    assert GAME.judge(known, reveal((2, 2), (2, 3)))[:2] == ("blunder", pytest.approx(1 / 12))


def test_a_hazard_that_only_a_faded_signal_shows_is_a_lapse_that_names_it():
    class Forgets:
        moves = (reveal((1, 0), (1, 1), (3, 3)), reveal((2, 2), (0, 1)))

        def begin(self, briefing, tools):
            self.left = iter(self.moves)

        def act(self, view, result):
            return next(self.left)

    rows = ["oX....", "......", "......", "......", "......", "XX...X"]
    last = refereed_calls(phantom_gym.make(NAME, board={"map": rows}), Forgets())[-1]
    assert (last["verdict"], last["load"]) == ("lapse", 1)
    assert last["needed"] == [{"cell": [0, 0], "content": "1", "shown": 1, "changes": 0}]
    assert "(0,0) was shown as safe with signal 1 at turn 1." in last["reason"]


def test_a_signal_is_live_while_it_has_a_covered_neighbour():
    known = knowledge_of(["o...", "....", "..oX", "...."], reveal((0, 1), (1, 0), (1, 1)))
    assert sorted(known.live_facts()) == [
        Fact((0, 1), "0", True), Fact((1, 0), "0", True), Fact((1, 1), "0", True), Fact((2, 2), "1")
    ]  # fmt: skip
    assert known.recall().data["cells"][0][0] == "0"


@pytest.mark.parametrize(
    ("level", "seeds"), [(3, 8), (5, 2), pytest.param(6, 40, marks=pytest.mark.slow)]
)
def test_the_needed_signals_prove_the_move_and_none_is_spare(level, seeds):
    sizes = []
    for known in positions(level, range(seeds)):
        action = GAME.best_action(known)
        cells, needed = action.arguments["cells"], GAME.needed_facts(known, action, None)
        assert hazards_among(known.view, needed, cells, max) == 0
        for spare in needed:
            assert hazards_among(known.view, set(needed) - {spare}, cells, max) > 0
        sizes.append(len(needed))
    assert max(sizes) > 3


@pytest.mark.parametrize(
    ("level", "seeds"), [(3, 4), (7, 1), pytest.param(6, 25, marks=pytest.mark.slow)]
)
def test_the_needed_signals_show_the_mistake_and_none_is_spare(level, seeds):
    rng, kinds = Random(0), Counter()
    for known in [*positions(level, range(seeds))] * 4:
        mistake = reveal(*rng.sample(covered(known.view), rng.choice((1, 1, 2))))
        verdict, _, reason, better = GAME.judge(known, mistake)
        if verdict == "sound":
            continue
        needed, is_proven = GAME.needed_facts(known, better, mistake), "every layout" in reason
        kinds[is_proven] += bool(needed)

        def are_enough(facts, known=known, moves=(better, mistake), verdict=verdict):
            partial = known.with_only(facts)
            return [GAME.judge(partial, move).verdict for move in moves] == ["sound", verdict]

        assert are_enough(needed)
        assert not any(are_enough(set(needed) - {spare}) for spare in needed)
        assert hazards_among(known.view, needed, better.arguments["cells"], max) == 0
        if is_proven and len(mistake.arguments["cells"]) == 1:
            assert hazards_among(known.view, needed, mistake.arguments["cells"], min) == 1
    assert kinds[True] and kinds[False]


def test_the_view_alone_never_calls_a_move_from_nearby_signals_a_blunder():
    verdicts = Counter(
        GAME.judge(GAME.knowledge(known.view), reveal(cell)).verdict
        for known in positions(4, range(10), max_steps=200)
        for cell in known.view.grid.pairs(known.deduction.safe_by_pairs)
    )
    assert verdicts.keys() == {"sound", "forced_guess"}


@pytest.mark.parametrize(("level", "seeds"), [(3, 10), (12, 1)])
@pytest.mark.parametrize(("kept", "false"), [(0.5, 0), (1, 0.02), (1, 1)])
def test_plays_and_judges_from_partial_and_false_signals(level, seeds, kept, false):
    rng = Random(0)
    for known in positions(level, range(seeds)):
        facts = [
            fact._replace(content=str(rng.randrange(9))) if rng.random() < false else fact
            for fact in known.live_facts()
            if rng.random() < kept
        ]
        partial = known.with_only([*facts, Fact((99, 0), "1"), Fact((0, 0), "hazard")])
        action, places = GAME.best_action(partial), covered(known.view)
        assert action.arguments["cells"] and set(map(tuple, action[1]["cells"])) <= set(places)
        assert GAME.judge(partial, action).verdict in ("sound", "forced_guess")
        assert 0 <= GAME.judge(partial, reveal(*rng.sample(places, 5))).regret <= 1


def test_a_false_signal_is_believed_unless_no_layout_fits():
    known = knowledge_of(
        ["oX...", ".....", ".....", "....X", "o...X"], reveal((1, 4)), max_steps=30
    )
    far, hazard = Fact((4, 0), "0"), reveal((0, 1))
    assert GAME.judge(known.with_only([Fact((0, 0), "0"), far]), hazard).verdict == "sound"
    absurd = known.with_only([Fact((0, 0), "8"), far])
    assert GAME.judge(absurd, reveal((3, 0))).verdict == "sound"
    assert GAME.judge(absurd, hazard).verdict != "sound"


def test_the_notes_are_enough_to_play_on():
    notes = ""
    for known in positions(6, [0]):
        from_notes = GAME.knowledge(known.view).with_notes(notes)
        assert GAME.best_action(from_notes) == GAME.best_action(known)
        notes = from_notes.notes()


def wins(player, level, boards):
    episodes = (phantom_gym.make(NAME, seed, level=level) for seed in range(boards))
    return sum(phantom_gym.play(e, phantom_gym.player(player)).won for e in episodes) / boards


def test_a_longer_span_climbs_higher():
    assert wins("span:16", 3, 20) > 0.5 > wins("span:16", 7, 20)
    assert wins("span:48", 7, 20) > 0.5 > wins("span:48", 10, 10)


@pytest.mark.parametrize("boards", [34, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_exploit_wins_level_4(boards):
    episodes = [phantom_gym.make(NAME, seed, level=4) for seed in range(boards)]
    own = {exploit.name for exploit in GAME.exploits()}
    entries = [e for e in policies(episodes[0]) if e.policy in own and e.form != "added"]
    assert len(entries) == len(own)
    for entry in entries:
        won = sum(exploited(episode, *entry).episode.status == "won" for episode in episodes)
        assert won <= 0.03 * boards, entry
