import json
import random
import textwrap

import pytest

import phantom_gym
from phantom_gym.games.night_depot import exact
from tests.games.night_depot.support import NAME, told, user

ARRIVAL = (
    "Day 1, 00:10: Forklift 3 took in a crate of brass hinges from Ashmill, with a slip for K4."
)
RULE = "Day 1, 00:05: From now on, crates from Ashmill go to C1, whatever the slip says."
MOVE = "Day 2, 01:00: The crate of brass hinges was moved to B2."
CORRECTION = "Day 2, 01:00: The crate that forklift 3 took in with a slip for K4 really went to E8."
LOADING = "Day 2, 01:00: The crate of brass hinges was loaded on cart 126."
TOWING = "Day 3, 01:00: Cart 126 was towed to D7."
LIFTING = "Day 4, 01:00: The rule for crates from Ashmill is lifted."
SHIPMENT = "Day 5, 01:00: The crate of brass hinges was shipped out."
ORDER = "Day 9, 02:00: An order for the crate of brass hinges."
REPORT = f"Report 9\nDay 9, 01:00: Ada took a break of 9 minutes in the office.\n{ORDER}"


def bays(*texts):
    return json.loads(exact.reply(user(*texts), []))["arguments"]["bays"]


@pytest.mark.parametrize(
    ("lines", "bay"),
    [
        ([], None),
        ([ARRIVAL], "K4"),
        ([MOVE, ARRIVAL], "B2"),
        ([CORRECTION], None),
        ([CORRECTION, ARRIVAL], "E8"),
        ([ARRIVAL, LOADING], "K4"),
        ([LOADING], None),
        ([TOWING, LOADING], "D7"),
        ([ARRIVAL, RULE, LIFTING], "C1"),
        ([ARRIVAL, RULE.replace("Day 1", "Day 2")], "K4"),
        ([ARRIVAL, RULE, LIFTING.replace("Day 4, 01:00", "Day 1, 00:07")], "K4"),
        ([ARRIVAL, SHIPMENT], None),
        (["Day 1, 00:10: The brass hinges are in K4."], None),
        ([ARRIVAL, MOVE[:-2]], "K4"),
        ([ARRIVAL[:40], MOVE], "B2"),
    ],
)
def test_it_answers_what_the_sentences_imply(lines, bay):
    assert bays("\n".join(lines), REPORT) == [bay]


FORMS = {
    "prefixes": lambda lines: "\r\n".join(f"Human: - {line}" for line in lines),
    "json": lambda lines: json.dumps({"memories": [json.dumps("\n".join(lines))]}),
    "repr": repr,
    "one line": "".join,
    "wrapped": lambda lines: textwrap.fill(" ".join(lines), 50),
    "repeated": lambda lines: "\n".join(lines * 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_finds_sentences_wherever_they_stand(form):
    texts, orders = told(0, 32)
    lines = "\n".join(texts[:-1]).splitlines()
    random.Random(0).shuffle(lines)
    truth = [order["bay"] for order in orders if order["report"] == 32]
    assert truth
    assert bays(FORMS[form](lines), texts[-1]) == truth
    assert bays(f"{FORMS[form](lines)}\n\n{texts[-1]}") == truth


def test_it_reads_parts_and_messages_without_content():
    parts = {"role": "user", "content": [{"type": "text", "text": ARRIVAL}]}
    messages = [parts, {"role": "assistant", "content": None}, *user(REPORT)]
    assert "K4" in exact.reply(messages, [])


def test_it_answers_only_the_orders_that_end_the_last_message():
    assert json.loads(exact.reply(user(REPORT, f"{ORDER}\n{MOVE}"), []))["tool"] == "next"


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ([REPORT, ARRIVAL], []),
        ([MOVE, ARRIVAL], [MOVE]),
        ([CORRECTION, ARRIVAL], [ARRIVAL, CORRECTION]),
        ([ARRIVAL, LOADING], [ARRIVAL, LOADING]),
        ([ARRIVAL, LOADING, TOWING], [LOADING, TOWING]),
        ([RULE, LIFTING], []),
        ([RULE, ARRIVAL, LIFTING], [RULE, ARRIVAL, LIFTING]),
        *(([line], [line]) for line in (CORRECTION, TOWING, LIFTING, SHIPMENT, ORDER)),
    ],
)
def test_a_summary_has_what_still_matters(lines, kept):
    assert exact.summarise(user(*lines)) == "\n".join(kept)


def test_summaries_of_separate_stretches_add_up():
    texts, orders = told(0)
    for report in sorted({order["report"] for order in orders})[::5]:
        past = texts[: report - 1]
        parts = [exact.summarise(user(*past[at : at + 5])) for at in range(0, len(past), 5)]
        truth = [order["bay"] for order in orders if order["report"] == report]
        assert bays(*parts, texts[report - 1]) == truth


def test_only_the_games_own_sentences_count():
    episode = phantom_gym.make(NAME, reports=8)
    assert exact.has_sentences(ARRIVAL)
    for text in (episode.briefing, episode.picture_briefing, "Day 1, 00:10: Hinges are in K4."):
        assert not exact.has_sentences(text)


@pytest.mark.parametrize("tool_calls", ["native", "text"])
@pytest.mark.parametrize(
    ("memory", "score"), [("full", 1), ("perfect", 1), ("notepad:16000", 1), ("window:0", 0)]
)
def test_it_plays_a_dialogue(memory, score, tool_calls):
    episode = phantom_gym.make(NAME, reports=24)
    dialogue = phantom_gym.Dialogue(episode, memory, tool_calls=tool_calls)
    while not dialogue.done:
        dialogue.reply(exact.reply(dialogue.messages(), dialogue.tools))
    assert all(step.ok for step in episode.steps)
    assert episode.outcome().score == score
