"""Each game's controls agree with its rules."""

import pytest

import phantom_gym
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.briefing import SIGNAL_RULES
from tests.support.play import reference_steps


def controls_of(episode):
    return episode.game.controls(episode.view())


def calls_of(controls):
    clicks = [calls for mode in controls.modes for calls in mode.clicks.values()]
    return [call for calls in clicks for call in calls] + [b.action for b in controls.buttons]


def can_be_composed(composer, action):
    """Whether the page could put this call together."""
    if composer is None or (action.tool, [*action.arguments]) != (
        composer.tool,
        [composer.argument],
    ):
        return False
    value = action.arguments[composer.argument]
    if composer.kind == "chances":
        return len(value) == len(composer.cells)
    if composer.kind == "names":
        return len(value) == len(composer.questions) and set(value) <= {*composer.names, None}
    parts = set("UDLR") if composer.kind == "path" else set(composer.cells)
    given = set(value) if composer.kind == "path" else set(map(tuple, value))
    return given <= parts and len(value) <= (composer.limit or len(value))


def button(controls, label):
    return next(button for button in controls.buttons if button.label == label)


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_the_reference_game_can_be_clicked_and_is_told_in_words(scenario):
    episode = phantom_gym.make(scenario, 3)
    for tool, arguments, *_ in reference_steps(scenario, 3):
        controls, grid = controls_of(episode), episode.view().drawing().grid
        assert [len(row) for row in controls.cells] == [grid.cols] * grid.rows
        assert controls.status and controls.legend.marks
        wanted = Action(tool, {} if tool == "submit_solution" else arguments)
        assert wanted in calls_of(controls) or can_be_composed(controls.composer, wanted)
        step = episode.act(tool, **arguments)
        assert controls_of(episode).tell(step).text[0] != "{"
    assert episode.status == "won"


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_no_click_in_plain_view_is_refused(scenario):
    episode = phantom_gym.make(scenario, 1)
    for tool, arguments, *_ in reference_steps(scenario, 1)[:5]:
        episode.act(tool, **arguments)
    cells = episode.view().data["cells"]
    offered = [
        calls[0]
        for mode in controls_of(episode).modes
        for (row, col), calls in mode.clicks.items()
        if cells[row][col] != "~"
    ]
    assert offered or controls_of(episode).composer or controls_of(episode).passage
    assert [call for call in offered if not episode.fork().act(call.tool, **call[1]).ok] == []


@pytest.mark.parametrize("signal", SIGNAL_RULES)
def test_the_legend_explains_the_signal_mode(signal):
    episode = phantom_gym.make("directional_trap_8x8", signal=signal, no_guess=False)
    as_drawn = SIGNAL_RULES[signal].replace("N+,E-", "N+ E-")
    assert as_drawn in controls_of(episode).legend.notes[f"Signals: {signal}"]


def test_flags_are_the_answer_on_a_safe_goal():
    episode = phantom_gym.make("safe_zone_identification_9x9")
    for place in episode.board["hazards"]:
        assert "Submit anyway?" in button(controls_of(episode), "Submit Solution").confirm
        ((tool, arguments),) = controls_of(episode).modes[1].clicks[tuple(place)]
        episode.act(tool, **arguments)
    submit = button(controls_of(episode), "Submit Solution")
    assert not submit.confirm
    episode.act(submit.action.tool, **submit.action.arguments)
    assert episode.status == "won"


def test_the_recall_log_shows_what_the_fog_hides():
    episode = phantom_gym.make("fog_labyrinth_10x10")
    row, col = max(episode.board["open"])
    signal = episode.view().data["cells"][row][col]
    for centre in (3, 1):
        episode.act("move_viewport", row=centre, col=centre)
    assert controls_of(episode).cells[row][col] == "fog"
    step = episode.act("recall_log")
    told = controls_of(episode).tell(step)
    assert f"({row},{col}) {signal}" in told.text
    assert told.picture.grid.rows == 10


def test_strict_concentration_names_no_mismatched_picture():
    episode = phantom_gym.make("concentration", 0, show_mismatch=False)
    episode.act("flip", row=0, col=1)
    assert controls_of(episode).cells[0][1].startswith("face up, ")
    episode.act("flip", row=0, col=2)
    assert {word for row in controls_of(episode).cells for word in row} == {"face down", "no tile"}


def test_a_maze_that_is_not_descriptive_labels_nothing():
    controls = controls_of(phantom_gym.make("ascii-grid-maze", descriptive=False))
    assert not controls.status and not controls.legend.marks and controls.buttons
