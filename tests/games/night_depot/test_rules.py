import sys
from dataclasses import replace

import pytest

import phantom_gym
from phantom_gym.core.facts import Fact
from phantom_gym.core.players import Reference
from phantom_gym.games.night_depot.view import ANSWER, cell_of
from phantom_gym.judging.records import record_of_calls
from tests.games.night_depot.support import NAME, at_orders, make_move


def test_it_keeps_the_contract():
    phantom_gym.check_game(NAME, seeds=2, reports=12)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (["k4", " K4 ", "Bay K4", "bay k-04", "**K4**"], ["K4"] * 5),
        ([None, "null", "Unknown", "", "None"], [None] * 5),
        ('["K4", null]', ["K4", None]),
        ("['k4', None]", ["K4", None]),
        ("K4, B12", ["K4", "B12"]),
        ("K4", ["K4"]),
        ("null", [None]),
        (None, [None]),
    ],
)
def test_answers_are_read_as_models_write_them(given, read):
    assert ANSWER.read({"bays": given}) == {"bays": read}


@pytest.mark.parametrize("given", [["K4 or B2"], [4], [["K4"]], {"1": "K4"}, ["K" * 10**6], True])
def test_what_is_no_bay_is_refused(given):
    assert "a bay or null" in at_orders(count=1).act("answer", bays=given).result["error"]


def test_refusals_leave_the_view_until_the_fourth_closes_the_report():
    episode = at_orders(count=2)
    view = episode.view()
    calls = [("next", {}), ("answer", {"bays": ["K4"]}), ("answer", {"bays": ["K4"] * 3})]
    for tool, arguments in calls:
        assert "a list of 2" in episode.tell(episode.act(tool, **arguments))
        assert episode.view().text == view.text
    assert "closed" in episode.tell(episode.act("fly"))
    assert episode.view().number == view.number + 1
    marks = {o["mark"] for o in episode.game.orders(episode.state) if o["report"] == view.number}
    assert marks == {"unknown"}


def test_refusals_alone_reach_the_end():
    episode = phantom_gym.make(NAME, reports=8)
    assert "Call next" in episode.act("answer", bays=["K4"]).result["error"]
    while not episode.done:
        episode.act("fly")
    assert (episode.status, episode.outcome().score) == ("lost", 0)


def test_a_second_call_in_a_reply_skips_no_report():
    dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME, reports=8), "own")
    dialogue.reply('[{"tool": "next", "arguments": {}}, {"tool": "next", "arguments": {}}]')
    assert dialogue.episode.view().number == 2


def test_nothing_before_the_end_tells_right_from_wrong():
    good = phantom_gym.make(NAME, reports=16)
    bad, reference, guesser = good.fork(), Reference(), phantom_gym.player("random")
    while not good.done:
        assert good.view() == bad.view()
        assert good.outcome().metrics == bad.outcome().metrics
        one = make_move(good, reference.act(good.view(), {}))
        other = make_move(bad, guesser.act(bad.view(), {}))
        assert one.result == other.result
        assert good.tell(one) == ""
        assert (one.reward, other.reward) == ((1, bad.outcome().score) if one.done else (0, 0))
    assert (good.status, bad.status) == ("won", "lost")


def test_each_answer_is_marked_and_judged():
    episode = phantom_gym.make(NAME, reports=32)
    board, wanted, marks = episode.native_board, [], ["right", "stale", "unknown", "wrong"]
    while episode.view().number < 32:
        bays = []
        for order in board.due.get(episode.view().number, ()):
            mark = marks[len(wanted) % 4].replace("stale", "stale" if order.stale else "wrong")
            answers = {"right": order.bay, "stale": [*order.stale, ""][0], "wrong": "Z99"}
            wanted.append(mark)
            bays.append(answers.get(mark))
        assert (episode.act("answer", bays=bays) if bays else episode.act("next")).ok
    orders = episode.game.orders(episode.state)
    assert set(wanted) == set(marks)
    assert [order["mark"] for order in orders] == wanted + ["unknown"] * len(board.due[32])
    assert episode.outcome().score == wanted.count("right") / len(orders)

    turns = phantom_gym.referee(record_of_calls(episode))["turns"]
    for report, turn in enumerate(turns, 1):
        (call,), own = turn["calls"], [order for order in orders if order["report"] == report]
        missed = [order for order in own if order["mark"] != "right"]
        assert call["verdict"] == ("lapse" if missed else "sound")
        assert call["regret"] == len(missed) / max(1, len(own))
        assert all(each["line"] in call["reason"] for order in missed for each in order["needed"])
        cells = {tuple(fact["cell"]) for fact in call["needed"]}
        assert cells == {cell_of(order["bay"]) for order in own}


def test_facts_are_all_that_a_player_needs():
    scores = [
        phantom_gym.play(phantom_gym.make(NAME, reports=32), phantom_gym.player(name)).score
        for name in ("span:0", "span:15", "span:200")
    ]
    assert 0 == scores[0] < scores[1] < scores[2] == 1
    episode = at_orders(count=1)
    known = episode.game.knowledge(episode.view())
    believed = known.with_only([Fact((0, 2), known.orders[0].goods)])
    assert episode.game.best_action(believed).arguments == {"bays": ["A3"]}


def test_the_truth_shows_the_stock_and_a_view_does_not():
    episode, reference = phantom_gym.make(NAME, reports=40), Reference()
    while not episode.done:
        view, truth = episode.view(), episode.game.truth(episode.state)
        move = reference.act(view, {})
        ordered = dict.fromkeys(move.arguments.get("bays", ()), "*")
        assert truth.marks == reference.knowledge.recall().marks | ordered
        assert {token for row in view.data["cells"] for token in row} == {"."}
        make_move(episode, move)
    assert all(line in view.svg for line in view.text.splitlines())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reports": 7}, "from 8 to 4096"),
        ({"reports": 4097}, "from 8 to 4096"),
        ({"load": 1001}, "from 1 to 1000"),
        ({"load": 10}, "load must be at least 27"),
        ({"load": 1000}, "Lower load to 196, or raise reports to 1024"),
        ({"reports": 8, "load": 61}, "Lower load to 60"),
    ],
)
def test_options_that_cannot_fit_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        phantom_gym.make(NAME, **options)


def test_the_default_load_goes_with_every_length():
    options = phantom_gym.make(NAME, reports=8).game.options
    for reports in [*range(8, 200), *range(200, 4097, 97), 3073, 4096]:
        replace(options, reports=reports).check()


@pytest.mark.parametrize(
    "change", [{"aisles": 30}, {"orders": []}, {"reports": ["one"]}, {"reports": 3}]
)
def test_a_broken_board_is_refused(change):
    with pytest.raises(ValueError, match="cannot be played"):
        phantom_gym.make(NAME, board=phantom_gym.make(NAME, reports=8).board | change)


def calls_a_report(reports):
    """The function calls that it takes to deal, play and judge one report, and draw some."""
    count = 0

    def tick(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(tick)
    try:
        episode, guesser = phantom_gym.make(NAME, reports=reports), phantom_gym.player("random")
        while not episode.done:
            if episode.view().number % 16 == 0:
                episode.game.truth(episode.state).drawing()
            make_move(episode, guesser.act(episode.view(), {}))
        phantom_gym.referee(record_of_calls(episode))
    finally:
        sys.setprofile(None)
    return count / reports


@pytest.mark.parametrize("reports", [384, pytest.param(4096, marks=pytest.mark.slow)])
def test_a_report_costs_no_more_in_a_long_episode(reports):
    calls_a_report(8)  # Imports and compiles.
    assert calls_a_report(reports) < 1.15 * calls_a_report(128)
