"""Positions that ask for a summary of Night Depot's reports."""

import json
import re
import sys
from functools import cache
from statistics import fmean

import pytest

import phantom_gym
from phantom_gym import Positions, grade
from phantom_gym.core.errors import UsageError
from phantom_gym.core.facts import Fact
from phantom_gym.core.memory import read_memory
from phantom_gym.datasets.summaries import pick_summaries
from phantom_gym.games.night_depot import exact, wordings

NAME = "night-depot"


@cache
def tasks(seed=0):
    return pick_summaries(phantom_gym.make(NAME, seed), read_memory("summary:8000"), 99)


def middle(play):
    return next(task for task in tasks() if task.play == play and task.number > 40)


def bays_in(summary):
    return dict(re.findall(r"(?m)^(crates from \w+|\w+ \w+).*: (\w+)$", summary))


def test_the_flawless_summary_earns_one_and_each_shortcut_clearly_less():
    copies = []
    for task in tasks():
        position, write = task.position(), task.episode.game.summary_form.write
        cells = [(row, col) for row in range(12) for col in range(12)]
        every_bay = write([Fact(cell, fact.content) for fact in task.facts[:9] for cell in cells])
        one_bay = write([Fact((0, 0), fact.content) for fact in task.facts])
        last_lines = "\n".join(task.reports.splitlines()[-150:])
        assert grade(position, task.reply()) == 1
        assert grade(position, task.flawless, finish_reason="length") == 0
        assert grade(position, task.flawless[: len(task.flawless) // 2]) < 0.65
        assert [grade(position, cheat) for cheat in (every_bay, one_bay, last_lines, "")] == [0] * 4
        copies.append(grade(position, task.old_summary))
    assert len(copies) > 12 and max(copies) <= 0.75 and fmean(copies) < 0.5


def test_a_sound_writers_facts_are_the_true_stock_after_the_orders():
    board = phantom_gym.make(NAME).native_board
    for task in tasks():
        stock = board.stock_at(task.number)
        orders = wordings.events_in("\n".join(o.line for o in board.due.get(task.number, ())))
        true = {goods: crate.bay for goods, crate in stock.after(orders).crates.items()}
        true |= {f"crates from {name}": rule.bay for name, rule in stock.rules.items()}
        assert bays_in(task.key.wanted).items() <= true.items()
        assert task.play == "sloppy" or bays_in(task.flawless) == true


@pytest.mark.parametrize("seed", [0, 1])
def test_the_flawless_summary_follows_from_the_text_of_the_prompt(seed):
    """This reader follows the briefing, and shares only the sentences' patterns with the game."""
    for task in tasks(seed):
        text = task.prompt()[-1]["content"].partition("Do not play now")[0]
        old = re.findall(
            r"(?m)^(crates from \w+|\w+ [a-z]+)(?: (?:by|on) (.*))?: ([A-Z]\d+)$", text
        )
        held = {name: (bay, carrier) for name, carrier, bay in old}
        for e in wordings.events_in(text):
            rule, placed = f"crates from {e.supplier}", (e.slip, f"forklift {e.forklift}")
            if e.kind in ("correction", "towing"):
                meant = [n for n, h in held.items() if h == placed or h[1] == f"cart {e.cart}"]
                held |= dict.fromkeys(meant, (e.bay, ""))
            elif e.kind in ("shipment", "order", "lifting"):
                held.pop(e.goods or rule, None)
            elif e.kind in ("move", "rule"):
                held[e.goods or rule] = e.bay, ""
            elif e.kind == "arrival":
                held[e.goods] = (held[rule][0], "") if rule in held else placed
            elif e.kind == "loading":
                held[e.goods] = held.get(e.goods, [None])[0], f"cart {e.cart}"
        lines = [f"{name} {carrier}: {bay}" for name, (bay, carrier) in held.items() if bay]
        assert grade(task.position(), "\n".join(lines)) == 1


def test_a_faulty_writers_faults_neither_earn_nor_cost():
    task = middle("sloppy")
    wanted, held = (set(text.splitlines()) for text in (task.key.wanted, task.flawless))
    allowed = set(task.key.allowed.splitlines())
    assert held - wanted and allowed - held  # It kept something stale, and dropped something.
    assert grade(task.position(), task.key.wanted) == 1
    assert grade(task.position(), "\n".join(wanted | allowed)) == 1
    assert grade(task.position(), task.key.allowed) == 0


def test_each_line_has_its_share():
    task = middle("sound")
    lines, position = task.flawless.splitlines(), task.position()

    def lines_lost(*given):
        return round((1 - grade(position, "\n".join(given))) * len(lines), 6)

    first = next(line for line in lines if "forklift" in line)
    rest = [line for line in lines if line != first]
    gone = next(iter(bays_in(task.old_summary).keys() - bays_in(task.flawless).keys()))
    assert lines_lost(*lines, *lines) == 0
    assert lines_lost(*rest) == lines_lost(*lines, f"{gone}: A1") == 1
    assert lines_lost(*rest, re.sub(r"\w+$", "Z9", first)) == 2
    assert lines_lost(*rest, re.sub(r" by forklift \d+", "", first)) == 0.5
    assert lines_lost(*rest, re.sub(r"forklift \d+", "forklift 99", first)) == 0.5
    assert lines_lost("x" * 16_000, *lines) == len(lines)  # They are past the limit.


def each_line(form):
    return lambda text: re.sub("(?m)^(.*): (.*)$", form, text)


FORMS = {
    "upper case": str.upper,
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "bullets": each_line(r"  - **\1**: `\2`."),
    "numbers": each_line(r"12. \1: bay \2 (as last reported)"),
    "arrows": each_line("\u2022 \\1 \u2192 \\2"),
    "a table": each_line(r"| \1 | \2 |"),
    "one line": lambda text: "<summary>" + text.replace("\n", "; ") + "</summary>",
    "carrier last": lambda text: re.sub(r" (?:by|on) (\w+ \d+)(: \w+)", r"\2, \1", text),
    "a thought": lambda text: f"<think>oak pegs: A1\n{'Hm. ' * 5000}</think>{text}<|im_end|>",
    "prose": lambda text: f"Let me go through the reports.\n\n## Summary\n```\n{text}\n```\nDone.",
    "parts": lambda text: [{"role": "assistant", "content": [{"type": "text", "text": text}]}],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_summary_as_models_write_it_gets_the_grade_of_a_clean_one(form):
    task = middle("sound")
    for clean in (task.flawless, task.old_summary):
        assert grade(task.position(), FORMS[form](clean)) == grade(task.position(), clean) > 0


def test_grading_takes_few_steps():
    task, calls = middle("sound"), []
    position = task.position() + " "  # So that it is not in the cache.
    sys.setprofile(lambda frame, event, argument: calls.append(event))
    try:
        grade(position, task.flawless)
    finally:
        sys.setprofile(None)
    assert len(calls) < 25 * len(task.facts)


def test_the_prompt_is_the_one_that_the_memory_sends(tmp_path):
    requests = []

    def model(messages, tools):
        if "Do not play now" not in messages[-1]["content"]:
            return exact.reply(messages)
        requests.append(messages)
        return next(old_summaries, "")

    mine = pick_summaries(phantom_gym.make(NAME, reports=24), read_memory("summary:8000"), 99)
    old_summaries = (task.old_summary for task in mine[1:])
    phantom_gym.evaluate(model, NAME, n=1, options={"reports": 24}, out=tmp_path)
    assert len(mine) == len(requests) > 1
    for task, (system, user) in zip(mine, requests, strict=True):
        replies = re.compile(r"You replied: .*")  # The player cannot read this form, so it errs.
        text = f"{user['content']}\n\n{task.episode.game.summary_form.instructions}"
        assert task.prompt()[0] == system
        assert replies.sub("", task.prompt()[1]["content"]) == replies.sub("", text)


def test_the_rows_are_like_any_positions():
    mixed = Positions(f"{NAME},dark-lake", eval_boards=2).rows("eval")
    depot, *_, lake = rows = list(mixed)
    assert (depot["memory"], depot["tools"], depot.keys()) == ("summary:8000", "[]", lake.keys())
    assert {row["play"] for row in rows if row["scenario"] == NAME} == {"sound", "sloppy"}
    assert {grade(row["position"], row["completion"]) for row in rows} == {1}
    smaller = next(Positions(NAME, memory="summary:3000", reports=16).rows("eval"))
    assert "at most 1500 tokens" in smaller["prompt"][-1]["content"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "summary:99999"}, "no summary was due"),
        ({"observation": "image"}, "summarises text"),
        ({"memory": "search:5"}, "is a memory system"),
    ],
)
def test_settings_that_give_no_summary_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Positions(NAME, reports=8, **settings)


@pytest.mark.parametrize("change", [{"wanted": ""}, {"allowed": 3}, {"tokens": 0}, {"more": 1}])
def test_a_damaged_key_is_refused(change):
    position = json.loads(tasks()[0].position())
    position["summary"] |= change
    with pytest.raises(UsageError, match="This is not a position"):
        grade(json.dumps(position), "")
