from xml.etree import ElementTree

import matplotlib

from phantom_gym.reports.plots import gather, write_plots
from tests.support.runs import stored
from tests.support.showing import MARKUP, ODD_NAME, WINNING, moves, scripted


def test_the_charts_hold_each_scored_episode(tmp_path):
    records = [
        scripted(["hm", *moves(*WINNING)]),
        scripted(moves("DOWN")),
        scripted([], stop="error"),
    ]
    run = stored(tmp_path, [record | {"rollout": n} for n, record in enumerate(records)])
    ((key, cell),) = gather(run).items()
    assert key == ("frozen-lake", "script")
    assert (cell.win_rate.mean, cell.won, cell.steps) == (0.5, [True, False], [6, 1])
    assert cell.rewards == [records[0]["reward"], records[1]["reward"]]


def test_names_stay_text_in_an_svg(tmp_path):
    names = [ODD_NAME, MARKUP, "模型"]
    run = stored(tmp_path, [scripted(moves("DOWN"), player=name) for name in names])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        paths = write_plots(gather(run), "--> $_$", tmp_path, "svg")
    for path in paths:
        root = ElementTree.parse(path).getroot()
        assert {ODD_NAME, r"\u6a21\u578b"} <= {text.text for text in root.findall(".//{*}text")}
        assert not root.findall(".//{*}img")
