"""A call that brings back what the prompt had lost is not wasted."""

import pytest

from tests.support.faulty import judged_replies
from tests.support.phantom import fixed

LOG, HISTORY, WAIT = ("recall_log", {}), ("get_action_history", {}), ("get_status", {})
DIG = ("reveal_cell", {"row": 1, "col": 3})
AWAY = [("move_viewport", {"row": 1, "col": col}) for col in (5, 6)]


def verdicts(memory, *replies, **options):
    episode = fixed("X........", "....o...X", "X........", **{"fog_radius": 1, **options})
    return [call["verdict"] for call in judged_replies(episode, *replies, memory=memory)]


@pytest.mark.parametrize(
    ("memory", "verdict"),
    [
        ("full", "wasted"),
        ("perfect", "wasted"),
        ("window:2", "wasted"),
        ("window:1", "sound"),
        ("window:0", "sound"),
        ("notepad:300", "sound"),
        ("notepad:200b", "sound"),
    ],
)
@pytest.mark.parametrize("log", [LOG, HISTORY])
def test_a_log_is_wasted_only_while_the_prompt_holds_all_of_it(memory, verdict, log):
    found = verdicts(memory, [DIG], AWAY, [WAIT], [log])[-1]
    assert found == verdict or (verdict, found) == ("wasted", "lapse")


def test_a_log_that_the_prompt_still_holds_is_not_worth_fetching_again():
    found = verdicts("notepad:300", AWAY, [LOG, LOG], [LOG], [WAIT], [LOG])[2:]
    assert [verdict == "sound" for verdict in found] == [True, False, False, False, True]


def test_the_results_of_the_last_reply_count_as_held():
    back = [("move_viewport", {"row": 1, "col": 5})]
    assert verdicts("window:0", [DIG, *back], [LOG])[-1] == "wasted"
    assert verdicts("window:0", [DIG, *back], [WAIT], [LOG])[-1] == "sound"


def test_without_fog_the_view_holds_the_whole_log():
    assert verdicts("window:0", [DIG], [WAIT], [LOG], fog_radius=None)[-1] == "wasted"
