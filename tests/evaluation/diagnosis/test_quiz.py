"""What the paragraphs hold, and how answers are read."""

import copy
import re

import pytest

import phantom_gym
from phantom_gym.core.facts import Fact
from phantom_gym.evaluation.diagnosis.investigation import Investigation
from phantom_gym.evaluation.diagnosis.plan import select_mistakes
from phantom_gym.evaluation.diagnosis.quiz import Quiz, read_answers, reminder
from phantom_gym.evaluation.diagnosis.rewind import Rewind
from tests.support.runs import played
from tests.support.scripted_agents import GAMES, cells_in
from tests.support.scripted_server import tool_calls

ANSWER = '{"(0,1)": "owl", "(2,3)": null}'


def marked(quiz, fact, answers):
    quiz.answers = answers
    return quiz.mark(fact)


def investigation(record):
    mistakes = select_mistakes([record], 99, {})[0]
    return Investigation(min((m for m in mistakes if m.call["needed"]), key=lambda m: m.turn), 1)


@pytest.mark.parametrize("game", [*GAMES, "fog_key_hunt_8x8"])
def test_a_quiz_holds_no_answer_and_a_reminder_holds_every_hidden_fact(game):
    probed = investigation(played(game, "span:2"))
    quiz, _, reminded = (request.paragraph for request in probed.requests)
    hidden, cells = probed.rewind.now.hidden, cells_in(quiz)
    needed = {tuple(fact["cell"]) for fact in probed.mistake.call["needed"]}
    assert quiz.startswith("Do not move yet.") and cells == sorted(cells)
    assert needed < set(cells) <= {fact.cell for fact in hidden}
    words = set(re.findall(r"\w+|[?*]", re.sub(r"\(\d+,\d+\)", "", quiz)))
    assert not words & {fact.content for fact in hidden}
    opening, *lines = reminded.splitlines()
    assert opening.startswith("Reminder:") and not cells_in(opening)
    assert lines == [f"({row},{col}): {content}" for (row, col), content, _ in sorted(hidden)]


def test_the_paragraphs_do_not_change_with_the_hidden_board():
    record = played("concentration", "span:2")
    probed, other = investigation(record), copy.deepcopy(record)
    calls = [turn["calls"][0]["arguments"] for turn in record["turns"][: probed.mistake.turn]]
    flipped, cells = {(call["row"], call["col"]) for call in calls}, other["board"]["cells"]
    places = [(r, c) for r, row in enumerate(cells) for c, at in enumerate(row) if at != "."]
    unseen = [place for place in places if place not in flipped]
    pictures = [cells[row][col] for row, col in unseen]
    for (row, col), picture in zip(unseen, pictures[1:] + pictures[:1], strict=True):
        cells[row][col] = picture
    other["turns"], other["seed"] = other["turns"][: probed.mistake.turn], 77
    assert other["board"] != record["board"]
    again = investigation(phantom_gym.referee(other))
    assert [r.paragraph for r in again.requests] == [r.paragraph for r in probed.requests]


def test_a_quiz_on_the_lake_mixes_holes_and_ice():
    probed = investigation(played("dark-lake", "span:2"))
    asked = set(probed.requests[0].cells)
    contents = [fact.content for fact in probed.rewind.now.hidden if fact.cell in asked]
    assert contents.count("H") > 1 and contents.count("F") > 1


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        f"Here it is:\n```json\n{ANSWER}\n```\nAnything else?",
        f'<think>Is it {{"(0,1)": "fox"}}?</think>{ANSWER}',
        f'A draft {{"(0,1)": "fox"}} and {{broken. No:\r\n{ANSWER}',
        '{"( 0, 1 )": "owl", " (2, 3)": null, "why": {"a": 1}}',
        "{'0,1': 'owl', '[2,3]': None,}",
        '{\n  "(0,1)": "owl", // I am "sure"\n  "(2,3)": null // lost\n}',
        '{(0,1): "owl", (2, 3): null}',
        '[{"(0,1)": "owl"}, {"(2,3)": null}]',
        '{"(0,1)": "fox", "(5,5)": "bed"} No:\n{"(0,1)": "owl"}\n{"(2,3)": null}',
        f'{{"answer": {ANSWER}}}',
        f"<notes>{ANSWER}</notes>",
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]},
        tool_calls(("flip", {"row": 0, "col": 0, "notes": ANSWER})),
    ],
)
def test_answers_are_read_as_models_write_them(reply):
    assert read_answers(reply) == {(0, 1): "owl", (2, 3): None}


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "No idea.",
        '{"row": 0, "col": 1, "notes": "(0,1): owl"}',
        '{"(0,1)": "ow',
        tool_calls(("get_status", {})),
        pytest.param("{" * 20_000, id="braces"),
    ],
)
def test_a_move_or_a_broken_object_is_no_answer(reply):
    assert read_answers(reply) is None


def test_an_empty_object_knows_nothing():
    assert read_answers("```json\n{}\n```") == {}


@pytest.mark.parametrize(
    ("game", "content", "right", "wrong", "missing"),
    [
        ("dark-lake", "H", ["h", "Hole", "a hole"], ["F", "ice", "not a hole"], ["?", None, ""]),
        ("dark-lake", "F", ["f", "safe ice", "ICE", "safe"], ["H"], ["Unknown", []]),
        ("dark-lake", "H", ["H (hole)", "**H**"], ["F (ice)"], ["Don't know", "not sure"]),
        ("fading-signals", "1", [1, 1.0, " 1", "signal 1"], [2, 0, "safe"], [".", "null"]),
        ("shifting-pairs", "owl", ["OWL", "an owl", "[owl]", ["owl"]], ["fox", True], ["?"]),
    ],
)
def test_a_content_is_marked_by_its_meaning(game, content, right, wrong, missing):
    moment = Rewind(played(game), 2).now
    fact = next(fact for fact in moment.hidden if fact.content == content)
    quiz = Quiz(moment, [fact])
    for mark, answers in {"right": right, "wrong": wrong, "missing": missing}.items():
        assert [a for a in answers if marked(quiz, fact, {fact.cell: a}) != mark] == []
    assert marked(quiz, fact, {}) == "missing"


def test_a_cell_with_several_facts():
    dialogue = phantom_gym.Dialogue(phantom_gym.make("concentration", 0, show_mismatch=False))
    for row, col in [(0, 1), (0, 2), (0, 4), (0, 5), (1, 0)]:
        dialogue.reply(f'{{"row": {row}, "col": {col}, "notes": ""}}')
    moment = Rewind(dialogue.record(), 5).now
    picture, miss = (fact for fact in moment.hidden if fact.cell == (0, 1))
    assert miss == Fact((0, 1), "no match for (0,2)")
    quiz, cell = Quiz(moment, [miss]), miss.cell
    assert "(0,1): no match for (0,2)" in reminder(moment) and "as a list" in quiz.paragraph
    assert marked(quiz, miss, {cell: [picture.content, "not (0, 2)"]}) == "right"
    assert marked(quiz, miss, {cell: [picture.content]}) == "missing"
    assert marked(quiz, picture, {cell: [miss.content]}) == "missing"
    quiz.answers = {cell: picture.content}
    assert not quiz.is_answered_for(miss)
