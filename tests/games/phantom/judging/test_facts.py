"""The facts behind each move in fog and after flashes, checked without `needed_facts`."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from random import Random

import pytest

import phantom_gym
from phantom_gym.core.facts import Fact
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.games.phantom.game import PhantomGrid
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.judging.replay import replay
from tests.support.faulty import calls_of, judged, judged_replies
from tests.support.phantom import MEMORY_SCENARIOS, SCENARIO_IDS, fixed, reference_moves

FOG_SCENARIOS = ["fog_labyrinth_10x10", "fog_key_hunt_8x8"]
PLAYERS = ["reference", "forgetful", "random", "sloppy:0.2"]
EVERY_TWIST = {
    "fog_radius": 2,
    "flashes": [{"step": 0, "cells": 3, "keys": 1}, {"step": 3, "cells": 3, "keys": 2}],
    "no_guess": False,
    "lives": 5,
}
RECIPES = [
    *((name, {}) for name in MEMORY_SCENARIOS + FOG_SCENARIOS),
    ("decoy_minefield_8x10", {"fog_radius": 2, "lives": 3}),
    ("decoy_minefield_8x10", EVERY_TWIST),
    ("directional_trap_8x8", {"rows": 6, "cols": 6, "hazards": 6, "fog_radius": 1}),
    ("safe_zone_identification_9x9", {"rows": 6, "cols": 6, "hazards": 6, "fog_radius": 2}),
]


def positions(name, player, seeds, **options):
    for seed in seeds:
        record = judged(phantom_gym.make(name, seed, **options), phantom_gym.player(player, seed))
        assert "referee_error" not in record
        yield from replay(record)


def moves_of(call):
    """The sound move, and the mistake if there is one."""
    played, better = Action(call["tool"], call["arguments"]), call["better"]
    if call["verdict"] not in MISTAKES:
        return played, None
    return Action(better["tool"], better["arguments"]), played


def needed_of(call):
    return [Fact(tuple(fact["cell"]), fact["content"]) for fact in call["needed"]]


def findings(known, sound, mistake):
    """Both verdicts, and the cells that the mistake is proven to be wrong about."""
    verdicts = [PhantomGrid.judge(known, move).verdict for move in (sound, mistake) if move]
    grid, (safe, hazards) = known.view.setting.grid, known.deduction.proof
    wrong = 0
    if mistake and mistake.tool in ("reveal_cell", "flag_cell"):
        belied = hazards | known.decoys if mistake.tool == "reveal_cell" else safe
        wrong = belied & 1 << mistake.arguments["row"] * grid.cols + mistake.arguments["col"]
    elif mistake and mistake.tool == "submit_solution" and not known.view.setting.keys:
        listed = {name: {*map(tuple, cells)} for name, cells in mistake.arguments.items()}
        for cell in members(grid.all & ~known.hit):
            if "safe_positions" in listed:
                is_named = grid.place(cell) not in listed["safe_positions"]
                is_named &= not known.opened >> cell & 1
            else:
                flagged = listed.get("flagged_positions")
                is_named = grid.place(cell) in flagged if flagged else known.flags >> cell & 1
            wrong |= (safe if is_named else hazards) & 1 << cell
    return verdicts, {grid.place(cell) for cell in members(wrong)}


def is_exact(position):
    """Whether `needed` is enough, with none to spare, for a player that starts from the view."""
    whole, moves = position.knowledge, moves_of(position.call)
    verdicts, wrong = findings(whole, *moves)
    cited = {cell for cell in wrong if "({},{})".format(*cell) in position.call["reason"]}
    needed = needed_of(position.call)

    def is_enough(facts):
        found, shown_wrong = findings(whole.with_only(facts), *moves)
        return found == verdicts and bool(shown_wrong & cited) == bool(cited)

    # What a flash or an item showed of the very cell is cited, even if the signals say the same.
    own = {whole.view.setting.grid.place(cell) for cell in [*whole.flashes, *whole.items]} & cited
    others = (fact for fact in needed if fact.cell not in own)
    return is_enough(needed) and not any(
        is_enough([kept for kept in needed if kept != fact]) for fact in others
    )


def check_needed(name, options, seeds):
    tally = Counter()
    for player in PLAYERS:
        for position in positions(name, player, seeds, **options):
            call = position.call
            hidden = {f[:2] for f in position.knowledge.live_facts() if not f.in_view}
            assert call["load"] == len(hidden)
            assert {fact[:2] for fact in needed_of(call)} <= hidden
            if call["verdict"] == "sound" and not call["needed"]:
                alone = replace(
                    PhantomGrid.knowledge(position.view), flags=position.knowledge.flags
                )
                assert PhantomGrid.judge(alone, moves_of(call)[0]).verdict == "sound"
            if "error" not in call["result"] and call["verdict"] != "unjudged":
                tally.update(calls=1, exact=is_exact(position), needy=bool(call["needed"]))
    assert tally["needy"] and tally["exact"] >= 0.99 * tally["calls"], tally
    return tally


@pytest.mark.parametrize("name", MEMORY_SCENARIOS + FOG_SCENARIOS)
def test_needed_is_enough_and_no_more(name):
    check_needed(name, {"max_steps": 70}, [1])


def test_an_answer_needs_the_uncovered_cells_that_it_passes_over():
    tally = check_needed(*RECIPES[-1], range(2, 4))
    assert tally["exact"] == tally["calls"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_needed_is_enough_and_no_more_on_many_boards(name, options):
    print(name, options, check_needed(name, options, range(10)))


def layouts(data, facts):
    """By brute force, the layouts that fit a view of exact counts and these facts."""
    told = {(r, c): token for r, row in enumerate(data["cells"]) for c, token in enumerate(row)}
    told |= {(at["row"], at["col"]): at["content"] for at in data["flashes"]}
    told |= {fact.cell: fact.content for fact in facts}
    sure = {cell for cell, token in told.items() if token in ("X", "hazard")}
    counts = [
        ({(r + dr, c + dc) for dr in (-1, 0, 1) for dc in (-1, 0, 1)}, int(token))
        for (r, c), token in told.items()
        if token.isdigit()
    ]
    unknown = [cell for cell, token in told.items() if token in "?F~"]
    tried = (sure.union(more) for more in combinations(unknown, data["hazards"] - len(sure)))
    return [each for each in tried if all(len(each & near) == n for near, n in counts)]


@pytest.mark.parametrize("twist", [{"fog_radius": 1}, {"flashes": [{"step": 0, "cells": 5}]}])
def test_brute_force_agrees_on_the_facts_that_prove_a_move(twist):
    small = {"rows": 5, "cols": 5, "hazards": 3, "open": 3, "no_guess": False, **twist}
    from_memory = Counter()
    for position in positions("cascading_deduction_11x11", "reference", range(15), **small):
        call, facts = position.call, needed_of(position.call)
        if call["verdict"] != "sound" or call["tool"] == "move_viewport":
            continue
        cell = call["arguments"].get("row"), call["arguments"].get("col")

        def proves(some, call=call, cell=cell, data=position.view.data):
            fitting = layouts(data, some)
            if call["tool"] == "submit_solution":
                return len(fitting) == 1
            return not any(cell in layout for layout in fitting)

        assert proves(facts)
        assert not any(proves([kept for kept in facts if kept != fact]) for fact in facts)
        from_memory[call["tool"]] += bool(facts)
    assert from_memory["reveal_cell"] and from_memory["submit_solution"]


@pytest.mark.parametrize("name", MEMORY_SCENARIOS + FOG_SCENARIOS)
def test_a_needed_fact_was_shown_in_the_turn_that_it_names(name):
    views, checked = [], 0
    for position in positions(name, "sloppy:0.1", range(3)):
        views = [*views[: position.turn], position.view.data]
        for fact in position.call["needed"]:
            (row, col), data = fact["cell"], views[fact["shown"] - 1]
            flashed = [f["content"] for f in data["flashes"] if [f["row"], f["col"]] == [row, col]]
            assert fact["content"] in [data["cells"][row][col], *flashed]
            assert fact["shown"] <= position.turn or fact["content"] == "?"
            checked += 1
    assert checked


class Misremembers:
    """The reference, but once a flash of this cell has faded, it recalls another content."""

    def __init__(self, cell, content):
        self.cell, self.content, self.known = cell, content, None

    def begin(self, briefing, tools):
        pass

    def act(self, view, result):
        known = self.known.after(view, result) if self.known else PhantomGrid.knowledge(view)
        facts = known.live_facts()
        self.known = known.with_only(
            [f._replace(content=self.content) if f.cell == self.cell else f for f in facts]
        )
        return PhantomGrid.best_action(self.known)


def flashed(episode, hazards):
    board = episode.board
    cells = [cell for flash in board["flashes"] for cell in flash["cells"]]
    return [tuple(cell) for cell in cells if (cell in board["hazards"]) == hazards]


@pytest.mark.parametrize(
    ("name", "was_hazard", "recalled"),
    [*((name, True, "1") for name in MEMORY_SCENARIOS), (MEMORY_SCENARIOS[0], False, "hazard")],
)
def test_a_misremembered_flash_is_named(name, was_hazard, recalled):
    acted_on = 0
    for seed in range(6):
        for cell in flashed(phantom_gym.make(name, seed), was_hazard):
            record = judged(phantom_gym.make(name, seed), Misremembers(cell, recalled))
            for call in calls_of(record):
                given = call["arguments"]
                uncovers = call["tool"] == "reveal_cell" and (given["row"], given["col"]) == cell
                names = list(cell) in given.get("flagged_positions", ())
                if uncovers if was_hazard else names:
                    assert list(cell) in [fact["cell"] for fact in call["needed"]]
                    assert "({},{}) was shown as".format(*cell) in call["reason"]
                    acted_on += 1
    assert acted_on


def test_a_blunder_names_the_flash_although_the_view_showed_a_gamble():
    episode = phantom_gym.make("flash_fade_minefield_7x7", 0)
    first = [tuple(cell) for cell in episode.board["flashes"][1]["cells"]]
    row, col = next(cell for cell in first if cell in flashed(episode, True))
    waits = [[("get_status", {})]] * 3
    call = judged_replies(episode, *waits, [("reveal_cell", {"row": row, "col": col})])[-1]
    assert call["verdict"] == "blunder"
    assert call["needed"][0] == {"cell": [row, col], "content": "hazard", "shown": 3, "changes": 0}


@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_all_facts_are_as_good_as_memory_and_none_as_the_view(name, options):
    episode = phantom_gym.make(name, 2, **options)
    known = PhantomGrid.knowledge(episode.view())
    for step in reference_moves(episode):
        if step.done:
            break
        view, alone = episode.view(), PhantomGrid.knowledge(episode.view())
        assert known.with_only([]).after(view, step.result).recall() == alone.recall()
        known = known.after(view, step.result)
        assert known.with_only([]).recall() == alone.recall()
        rebuilt = known.with_only(known.live_facts())
        assert PhantomGrid.best_action(rebuilt) == PhantomGrid.best_action(known)


@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_false_facts_leave_a_legal_move_and_a_verdict(name, options):
    contents = [*"0138X?*F~", "hazard", "key", "decoy", "N,E", "N+,S-", "5-2", "N,E+", "9", ""]
    rng, episode = Random(0), phantom_gym.make(name, 0, **options)
    known = PhantomGrid.knowledge(episode.view())
    while not episode.done:
        cells = [(rng.randrange(-1, 11), rng.randrange(-1, 11)) for _ in range(rng.choice([1, 30]))]
        lies = [Fact(cell, rng.choice(contents)) for cell in cells]
        known = known.with_only([*lies, *known.live_facts()])
        assert PhantomGrid.judge(known, PhantomGrid.random_action(episode.view(), rng)).reason
        assert known.recall().text and all(0 <= risk <= 1 for risk in known.risks().values())
        tool, arguments = PhantomGrid.best_action(known)
        step = episode.act(tool, **arguments)
        assert step.ok
        known = known.after(episode.view(), step.result)


def test_a_false_fact_is_believed_until_the_view_belies_it():
    episode = fixed("o.X.", "....", "...X", flashes=[{"step": 9, "cells": 1}])
    known = PhantomGrid.knowledge(episode.view()).with_only([Fact((1, 2), "hazard")])
    assert known.risks()[6] == 1
    for row, col in [(1, 1), (2, 1)]:
        assert known.live_facts() == [Fact((1, 2), "hazard")]
        step = episode.act("reveal_cell", row=row, col=col)
        known = known.after(episode.view(), step.result)
    assert not known.live_facts() and known.risks()[6] == 0


@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_span_0_plays_from_the_view_and_any_span_plays_legally(name, options):
    for position in positions(name, "span:0", [0], **options):
        best = PhantomGrid.best_action(PhantomGrid.knowledge(position.view))
        assert (position.call["tool"], position.call["arguments"]) == best
    for size in (1, 7, 30, 1000):
        episode = phantom_gym.make(name, 0, **options)
        outcome = phantom_gym.play(episode, phantom_gym.player(f"span:{size}"))
        assert episode.status != "forfeit" and all(step.ok for step in episode.steps)
    assert outcome.won or options.get("no_guess") is False


@pytest.mark.parametrize("name", sorted({*SCENARIO_IDS} - {*MEMORY_SCENARIOS, *FOG_SCENARIOS}))
def test_a_scenario_that_hides_nothing_has_no_load(name):
    calls = [position.call for position in positions(name, "sloppy:0.2", [0])]
    assert {(call["load"], len(call["needed"])) for call in calls} == {(0, 0)}
