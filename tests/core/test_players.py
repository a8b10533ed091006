"""The players with known faults: `span:N` and `sloppy:P`."""

import pytest

import phantom_gym
from phantom_gym.core.players import built_in_name
from phantom_gym.core.registry import all_scenarios, default_scenarios, game_class

LADDERS = [s.id for s in all_scenarios() if game_class(s.game).is_ladder]


def played(scenario, player, seed=0, player_seed=0, **options):
    episode = phantom_gym.make(scenario, seed, **options)
    phantom_gym.play(episode, phantom_gym.player(player, player_seed))
    return episode


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (" Span : 016 ", "span:16"),
        ("SLOPPY:.10", "sloppy:0.1"),
        ("sloppy:1.0", "sloppy:1"),
        ("sloppy:-0", "sloppy:0"),
        ("ollama/span:7b", None),
    ],
)
def test_a_name_has_one_spelling(written, name):
    assert built_in_name(written) == name


@pytest.mark.parametrize("number", ["", "-1", "x", "1.5", "nan", "inf", "10%", "9" * 5000])
@pytest.mark.parametrize("kind", ["span", "sloppy"])
def test_a_wrong_number_is_explained(kind, number):
    with pytest.raises(ValueError, match=rf"{kind}:. takes .* as in {kind}:") as error:
        phantom_gym.player(f"{kind}:{number}")
    assert len(str(error.value)) < 200


@pytest.mark.parametrize("scenario", ["frozen-lake", "ascii-grid-maze", "directional_trap_8x8"])
@pytest.mark.parametrize("player", ["span:0", "span:3"])
def test_span_is_the_reference_where_nothing_is_hidden(scenario, player):
    assert played(scenario, player).steps == played(scenario, "reference").steps


@pytest.mark.parametrize("scenario", [*LADDERS, "concentration", "fog_labyrinth_10x10"])
@pytest.mark.parametrize("player", ["span:100000", "sloppy:0"])
def test_without_its_fault_a_player_wins(scenario, player):
    assert played(scenario, player).status == "won"


def test_span_counts_cells_in_a_game_that_hides_them_and_gives_no_facts(monkeypatch):
    episode = phantom_gym.make("fog_labyrinth_10x10")
    knowledge = type(episode.game.knowledge(episode.view()))
    monkeypatch.setattr(knowledge, "live_facts", lambda self: None)
    statuses = [played("fog_labyrinth_10x10", f"span:{size}").status for size in (0, 4, 100)]
    assert [status == "won" for status in statuses] == [False, False, True]


def test_sloppy_is_seeded():
    one, again, other = (played("concentration", "sloppy:0.5", 0, s).steps for s in (1, 1, 2))
    assert one == again != other


def test_a_run_takes_them_by_name_and_plays_the_default_scenarios(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = phantom_gym.evaluate("SPAN:04,span:4,sloppy:.5", "dark-lake", n=1)
    assert {digest.player for digest in run.digests()} == {"span:4", "sloppy:0.5"}
    assert len(default_scenarios()) == 13 < len(phantom_gym.scenarios())
