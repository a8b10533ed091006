import pytest

import phantom_gym
from phantom_gym.games.phantom.game import PhantomGrid
from tests.support.phantom import SCENARIO_IDS, fixed, reference_moves


@pytest.mark.parametrize("name", SCENARIO_IDS)
def test_notes_and_the_recalled_view_are_each_as_good_as_memory(name):
    for seed in range(3):
        episode = phantom_gym.make(name, seed)
        known = PhantomGrid.knowledge(episode.view())
        notes = known.notes()
        for step in reference_moves(episode):
            if step.done:
                break
            known = known.after(episode.view(), step.result)
            from_notes = PhantomGrid.knowledge(episode.view()).with_notes(notes)
            notes, best = from_notes.notes(), PhantomGrid.best_action(known)
            assert PhantomGrid.best_action(from_notes) == best
            assert PhantomGrid.best_action(PhantomGrid.knowledge(known.recall())) == best
            assert len(notes) <= 1000


def test_recall_shows_nothing_that_was_not_seen():
    episode = fixed(".......", "..o....", "...o...", "......K", "X......", fog_radius=1)
    known = PhantomGrid.knowledge(episode.view())
    step = episode.act("reveal_cell", row=3, col=4)
    recalled = known.after(episode.view(), step.result).recall().data
    assert recalled["items"] == []
    assert recalled["cells"][3][5] == "~"


def test_a_cell_that_may_hide_a_decoy_is_not_safe():
    episode = fixed("oX..", "oo..", "..KD")
    risks = PhantomGrid.knowledge(episode.view()).risks()
    assert risks[1] == 1
    assert risks[2] == 0
    assert risks[3] == pytest.approx(1 / 3)
