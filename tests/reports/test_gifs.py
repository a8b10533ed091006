import pytest
from PIL import Image, ImageChops, ImageColor, ImageSequence, ImageStat

import phantom_gym
from phantom_gym.core.drawing import Label
from phantom_gym.core.png import to_image
from phantom_gym.reports import gifs
from phantom_gym.reports.gifs import BAD, GOOD, plan_gifs, write_gif
from phantom_gym.runs.digest import digest
from tests.support.runs import played
from tests.support.showing import MARKUP, WINNING, moves, scripted


def frames(path):
    with Image.open(path) as gif:
        return [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]


def holds(frame, colour):
    return ImageColor.getrgb(colour) in {found for _, found in frame.getcolors()}


def distance(frame, view):
    """The mean difference, from 0 to 255, between a view and the board in a frame's first panel."""
    board = to_image(view.drawing())
    left, top = gifs._GAP, gifs._GAP + gifs._HEADER
    shown = frame.crop((left, top, left + board.width, top + board.height))
    return max(ImageStat.Stat(ImageChops.difference(shown, board)).mean)


@pytest.fixture
def labels(monkeypatch):
    """Every text that gets painted."""
    painted = []

    def paint(drawing):
        painted.extend(shape.text for shape in drawing.shapes if isinstance(shape, Label))
        return to_image(drawing)

    monkeypatch.setattr(gifs, "to_image", paint)
    return painted


@pytest.mark.parametrize(
    "name", ["flash_fade_minefield_7x7", "frozen-lake", "ascii-grid-maze", "concentration"]
)
def test_each_frame_shows_the_board_after_its_call_and_the_last_shows_the_truth(name, tmp_path):
    turns = played(name)["turns"][:3]
    record = scripted([turn["reply"] for turn in turns], name, stop="forfeit")
    write_gif([record], tmp_path / "a.gif")
    episode = phantom_gym.make(name)
    views = [episode.view()]
    for turn in turns:
        episode.act(turn["calls"][0]["tool"], **turn["calls"][0]["arguments"])
        views.append(episode.view())
    views.append(episode.game.truth(episode.state))
    shown = frames(tmp_path / "a.gif")
    for frame, view in zip(shown, views, strict=True):
        assert distance(frame, view) == min(distance(frame, other) for other in views) < 3


def test_rollouts_stand_side_by_side_with_their_marks(tmp_path, labels):
    won, lost = scripted(moves(*WINNING)), scripted(moves("DOWN")) | {"rollout": 1}
    write_gif([won, lost, lost], tmp_path / "a.gif", max_cols=2, duration=250)
    write_gif([won], tmp_path / "one.gif")
    (first, *_, last), (single, *_) = frames(tmp_path / "a.gif"), frames(tmp_path / "one.gif")
    assert last.size == tuple(2 * side - gifs._GAP for side in single.size)
    width = single.width
    left, right = (last.crop((x, 0, x + width, gifs._HEADER)) for x in (0, width))
    assert (holds(left, GOOD), holds(left, BAD)) == (True, False)
    assert (holds(right, GOOD), holds(right, BAD)) == (False, True)
    assert first.info["duration"] == 250
    told = {"Step 2: move(direction=RIGHT)", "Won at step 6", "Lost at step 1", "script, rollout 1"}
    assert {*told, "Reward +0.050, sum +0.100", "blunder"} <= set(labels)


def test_chess_labels_show_when_they_are_on(tmp_path, labels):
    write_gif([scripted(moves("DOWN"), use_chess_notation=True)], tmp_path / "a.gif")
    assert {"A", "D", "4"} <= set(labels) and "0" not in labels


def test_any_name_is_drawn_as_one_line_of_ascii_and_an_episode_needs_no_calls(tmp_path, labels):
    write_gif([scripted([], player=f"模\n{MARKUP}" * 99, stop="error")], tmp_path / "a.gif")
    assert all(text.isascii() and text.isprintable() and len(text) < 80 for text in labels)
    assert "Not scored" in labels


def test_a_game_too_long_for_the_memory_skips_calls_but_keeps_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(gifs, "_PIXEL_LIMIT", 1_000_000)
    assert write_gif([scripted(moves("LEFT") * 40)], tmp_path / "a.gif") > 1
    shown = frames(tmp_path / "a.gif")
    assert len(shown) <= 9 and holds(shown[-1], BAD)


def test_episodes_of_one_board_share_a_gif():
    lake = [(by, seed, r) for by in ("reference", "random") for seed in (0, 1) for r in (0, 1)]
    digests = [digest(played(by=by, board=seed, rollout=r)) for by, seed, r in lake]
    digests.append(digest(played(scenario="concentration"))._replace(scenario="../up"))
    assert list(plan_gifs(digests).items()) == [
        ("episode_0_frozen-lake_seed0.gif", [0, 1, 4, 5]),
        ("episode_8__._up_seed0.gif", [8]),
        ("episode_2_frozen-lake_seed1.gif", [2, 3, 6, 7]),
    ]
    assert list(plan_gifs(digests, [1, 6]).values()) == [[0, 1], [6, 7]]
    assert list(map(len, plan_gifs(digests[:1] * 45).values())) == [20, 20, 5]


def test_the_memories_of_one_board_share_a_gif():
    one = digest(played())
    digests = [one._replace(scenario=f"lake/memory={memory}") for memory in ("full", "window:1")]
    assert plan_gifs(digests, []) == {f"episode_0_lake_seed{one.seed}.gif": [0, 1]}
