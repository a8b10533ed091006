"""The pages on training and on difficulty recommend only options that pass the audit."""

import json
import re
from pathlib import Path

import pytest

from phantom_gym.audit.audit import audit

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "training.md").read_text("utf-8")
ROWS = re.findall(r"^\| `([\w-]+)` \| `(\{.*\})` \| (.*) \|$", PAGE, re.MULTILINE)
RUNGS = [(name, json.loads(options)) for name, options, rest in ROWS if "%" in rest]
TOO_EASY = [(name, json.loads(options), rest) for name, options, rest in ROWS if "%" not in rest]
EXAMPLES = [
    ("frozen-lake", {"grid_size": 4, "max_steps": 12}),
    ("concentration", {"pairs": 7, "max_steps": 32}),
]


def holes(name, options):
    (found,) = audit([name], options | {"reward": "score"}, n=8, seed=0)
    assert not found.with_status("too close to call")
    return found.with_status("hole")


def test_the_page_has_both_tables_and_its_examples():
    assert len({name for name, _ in RUNGS}) >= 4 and TOO_EASY
    for name, options in EXAMPLES:
        assert ", ".join([f'"{name}"', *(f"{key}={n}" for key, n in options.items())]) in PAGE


# The rung without options is a built-in scenario, which the other tests audit.
@pytest.mark.parametrize(("name", "options"), [rung for rung in RUNGS if rung[1]] + EXAMPLES)
def test_a_recommended_rung_passes(name, options):
    assert not holes(name, options)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options", "figures"), TOO_EASY)
def test_a_rung_called_too_easy_fails_by_the_stated_score(name, options, figures):
    best = max(
        (hole for hole in holes(name, options) if hole.limit.figure == "score"),
        key=lambda hole: hole.value,
    )
    assert f"{best.value:.2f} | {best.boards:,}" == figures
