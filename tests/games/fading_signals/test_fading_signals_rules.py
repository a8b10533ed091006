"""The boards, rules and views of Fading Signals."""

import hashlib
import json
import re

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.games.ladder import SIDES
from tests.support.game_checks import words_drawn
from tests.support.golden import assert_golden, playthrough

NAME = "fading-signals"
LEVELS = range(1, 13)
SMALL = {"map": ["o...", "....", "..oX", "...."]}


def small(**options):
    return phantom_gym.make(NAME, board=SMALL, **options)


def rows(view):
    return ["".join(row) for row in view.data["cells"]]


@pytest.mark.parametrize("level", [1, 3, 12])
def test_keeps_the_contract(level):
    phantom_gym.check_game(NAME, seeds=1, level=level)


def test_a_playthrough_stays_the_same():
    assert_golden(NAME, playthrough(NAME, 0))


def test_a_seed_keeps_its_board_at_every_level():
    boards = [phantom_gym.make(NAME, seed, level=n).board for n in LEVELS for seed in range(10)]
    assert hashlib.sha256(json.dumps(boards).encode()).hexdigest()[:12] == "ab3495e58a39"


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_sets_the_side_the_hazards_the_open_cells_and_the_budget(level):
    episode, side = phantom_gym.make(NAME, level=level), SIDES[level - 1]
    marks = "".join(episode.board["map"])
    assert len(marks) == side**2 and episode.budget == 3 * side
    assert marks.count("X") == episode.view().data["hazards"] == round(0.17 * side**2)
    assert marks.count("o") == round(side**2 / 9)


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("level", LEVELS)
def test_the_reference_wins_without_a_guess_in_half_the_budget(level, whole):
    for seed in range((1000 if level <= 6 else 100) // (1 if whole else 50)):
        episode, reference = (
            phantom_gym.make(NAME, seed, level=level),
            phantom_gym.player("reference"),
        )
        while not episode.done:
            action = reference.act(episode.view(), None)
            assert episode.game.judge(reference.knowledge, action).verdict == "sound"
            episode.act(action.tool, **action.arguments)
        assert episode.status == "won" and 2 * episode.call_count <= episode.budget


def test_a_signal_shows_once_and_a_zero_opens_nothing():
    episode = small()
    assert rows(episode.view()) == ["0???", "????", "??1?", "????"]
    episode.act("reveal", cells=[[0, 1], [1, 2]])
    assert rows(episode.view()) == [".0??", "??1?", "??.?", "????"]
    episode.act("reveal", cells=[[3, 0]])
    assert rows(episode.view()) == ["..??", "??.?", "??.?", "0???"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([[2, 3], [0, 0]], "already open"),
        ([[2, 3], [0, 1], [0, 1]], "twice"),
        ([[2, 3], [777, 0]], "off the board"),
        ([[0, -1]], "off the board"),
        ([], "empty"),
        ([[777]], "pairs"),
        ("777", "pairs"),
        ([[777, 1]] * 100_000, "pairs"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_list_is_refused_whole_and_tells_nothing(cells, cause):
    episode = small()
    error = episode.act("reveal", cells=cells).result["error"]
    assert cause in error and "777" not in error and not re.search(r"\(\d", error)
    assert not episode.done and episode.view().data["steps_left"] == 11
    assert rows(episode.view()) == [".???", "????", "??.?", "????"]
    assert "Nothing has changed" in episode.view().text


def test_a_losing_list_earns_nothing_and_earlier_ones_half_their_share():
    episode = small()
    assert episode.act("reveal", cells=[[0, 1], [1, 0]]).reward == pytest.approx(1 / 13)
    assert episode.act("reveal", cells=[[1, 1], [2, 3]]).reward == 0
    assert episode.status == "lost" and episode.outcome().score == pytest.approx(1 / 13)
    assert rows(episode.view()) == ["..??", ".???", "??.X", "????"]


def test_views_and_results_do_not_depend_on_what_is_hidden():
    def shown(last_row):
        episode = phantom_gym.make(NAME, board={"map": ["o...", "....", "....", last_row]})
        told = [episode.act("reveal", cells=c).result for c in ([[3, 0], [0, 0]], [[1, 1]])]
        return told, episode.briefing, episode.view(), episode.view().svg

    assert shown("X...") == shown("...X")


def test_the_text_labels_every_fifth_column_and_the_picture_tells_the_same():
    episode = phantom_gym.make(NAME, level=12)
    view, read = episode.view(), {}
    for line in view.text.splitlines()[1:]:
        for col, tokens in re.findall(r"c(\d+):((?: [\d?.]){1,5})", line):
            read |= {(int(line[1:3]), c): at for c, at in enumerate(tokens.split(), int(col))}
    assert view.data["cells"] == [[read[row, col] for col in range(40)] for row in range(40)]

    episode = small()
    episode.act("reveal", cells=[[0, 0]])
    assert all(line in words_drawn(episode.view()) for line in episode.view().text.split("\n")[:2])
    assert rows(episode.game.truth(episode.state)) == ["0000", "0011", "001H", "0011"]


def test_a_level_6_episode_is_short():
    import litellm

    for seed in range(3):
        dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME, seed, level=6), tool_calls="text")
        episode, reference, tokens = dialogue.episode, phantom_gym.player("reference"), 0
        while not dialogue.done:
            tokens += litellm.token_counter(messages=dialogue.messages())
            action = reference.act(episode.view(), None)
            dialogue.reply(episode.game.reply_form.write(action, "1 " * 100))
        assert episode.status == "won" and tokens < 25_000


@pytest.mark.parametrize(
    "board",
    [{}, {"map": "oX"}, {"map": ["oX", "."]}, {"map": ["oX", ".?"]}, {"map": ["o.", ".."]},
     {"map": ["oX", "XX"]}, {"map": ["X" + "." * 40] * 41}],
)  # fmt: skip
def test_refuses_a_board_that_makes_no_sense(board):
    with pytest.raises(UsageError, match="cannot be played"):
        phantom_gym.make(NAME, board=board)


@pytest.mark.parametrize("level", [0, 13, "high"])
def test_refuses_a_level_off_the_ladder(level):
    with pytest.raises(UsageError, match="from 1 to 12"):
        phantom_gym.make(NAME, level=level)
