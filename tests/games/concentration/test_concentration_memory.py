import json
import re
from statistics import mean, stdev

import pytest

import phantom_gym
from tests.support.game_checks import words_drawn

NAME = "concentration"


def reference_turns(seeds, **options):
    episodes = (phantom_gym.make(NAME, seed, **options) for seed in range(seeds))
    outcomes = [phantom_gym.play(episode, phantom_gym.player("reference")) for episode in episodes]
    assert all(outcome.won and outcome.score == 1 for outcome in outcomes)
    return [outcome.metrics["turns"] for outcome in outcomes]


@pytest.mark.parametrize("seeds", [1000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_the_reference_needs_the_known_number_of_flips(seeds):
    turns = reference_turns(seeds)
    assert max(turns) <= 42
    assert abs(mean(turns) - 34.47) < 3 * stdev(turns) / seeds**0.5


@pytest.mark.parametrize("seeds", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_reference_clears_the_strict_form(seeds):
    assert max(reference_turns(seeds, show_mismatch=False)) <= 42


def scripted_model(prompt):
    """Plays from the text of one prompt, keeping all that it has seen in its notes."""
    down = [
        f"({row},{col})"
        for row, line in re.findall(r"^ ?(\d+) ([-.?* ]+)$", prompt, re.MULTILINE)
        for col, mark in enumerate(line.split())
        if mark == "?"
    ]
    seen = dict(re.findall(r"(\(\d+,\d+\)) ([a-z]+)", prompt))
    face_up = re.search(r"Face up: \S+ ([a-z]+)$", prompt, re.MULTILINE)
    known = [seen[place] for place in down if place in seen]
    wanted = {face_up[1]} if face_up else {name for name in known if known.count(name) == 2}
    place = min(down, key=lambda place: (seen.get(place) not in wanted, place in seen))
    row, col = re.findall(r"\d+", place)
    return {"row": row, "col": col, "notes": ", ".join(f"{at} {name}" for at, name in seen.items())}


def scripted_scores(**changes):
    scores = []
    for seed in range(10):
        dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME, seed))
        while not dialogue.done:
            _, prompt = dialogue.messages()
            dialogue.reply(json.dumps(scripted_model(prompt["content"]) | changes))
        scores.append(dialogue.outcome().score)
    return scores


def test_a_scripted_model_clears_the_board_from_its_prompt_only_with_its_notes():
    assert scripted_scores() == [1] * 10
    assert mean(scripted_scores(notes="")) < 0.2


@pytest.mark.parametrize("options", [{}, {"show_mismatch": False}, {"pairs": 200}])
def test_the_notes_fit_the_notepad_and_play_as_well_as_perfect_memory(options):
    for seed in range(1 if "pairs" in options else 20):
        episode = phantom_gym.make(NAME, seed, **options)
        perfect, game, notes = episode.fork(), episode.game, ""
        while not episode.done:
            knowledge = game.knowledge(episode.view()).with_notes(notes)
            notes = knowledge.notes()
            assert len(notes) <= int(game.default_memory.removeprefix("notepad:"))
            episode.act("flip", **game.best_action(knowledge).arguments)
        phantom_gym.play(perfect, phantom_gym.player("reference"))
        assert episode.steps == perfect.steps


def test_the_default_notepad_grows_with_the_pairs():
    memories = [phantom_gym.make(NAME, pairs=pairs).game.default_memory for pairs in (2, 11, 22)]
    assert memories == ["notepad:1000", "notepad:1000", "notepad:2000"]


@pytest.mark.parametrize(("show_mismatch", "count"), [(True, 4), (False, 2)])
def test_recall_draws_what_was_seen_and_nothing_more(show_mismatch, count):
    episode = phantom_gym.make(NAME, 1, show_mismatch=show_mismatch)
    cells, knowledge = episode.board["cells"], episode.game.knowledge(episode.view())
    flipped = (1, 2, 4, 5)
    for col in flipped:
        step = episode.act("flip", row=0, col=col)
        knowledge = knowledge.after(episode.view(), step.result)
    seen = [cells[0][col] for col in flipped[:: 4 // count]]
    recalled = knowledge.recall()
    assert re.findall(r"\[(\w+)\]", recalled.text.replace("[brackets]", "")) == seen
    assert [tile["picture"] for tile in recalled.data["known"]] == seen
    pictures = {picture for row in cells for picture in row} - {"."}
    assert pictures & set(words_drawn(recalled).split()) == set(seen)
    assert ("Known not to match: (0,1) and (0,2)" in recalled.text) != show_mismatch
