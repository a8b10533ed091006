"""A program that follows the last release's docs keeps working, or the changelog has its step.

At a release, list its surface, and empty BREAKS:
    python -P tests/support/surface.py > tests/cases/surfaces/VERSION.json
"""

import json
import re
from pathlib import Path

import phantom_gym
from tests.support.surface import breaks, surface

ROOT = Path(__file__).parents[2]

BREAKS = {}
"""Each break that users gain by, as the test words it, with words from its step in CHANGELOG.md."""

NOT_IN_THE_DOCS = (
    r"phantom_gym\.(Episode|Player|authoring\.(Game|Seat))",  # Their constructors.
    r"phantom_gym\.authoring\.(Game\.(tools_by_name|gymnasium_twin)|Seat\.see|ToolCallForm\.\w+)",
    r"phantom_gym\.adapters\.gymnasium\.PhantomGymEnv\.metadata",
    r"phantom_gym\.adapters\.verifiers\.\w+\.(game|defaults|aliases|resolve)",
    r"phantom_gym\.cli\.build_app",
    r"\w+ /(docs.*|redoc|openapi\.json|list_environments|\{env_name\}/\w+|mcp/stream/)",
)
"""The list of a release has these too. They can change freely, though the classes must stay."""


def documented(released):
    kept = {}
    for name, claims in released.items():
        if not any(re.fullmatch(pattern, name) for pattern in NOT_IN_THE_DOCS):
            kept[name] = claims
        elif name.rpartition(".")[2].istitle():
            kept[name] = None
    return kept


def test_what_the_docs_showed_is_kept_but_for_the_listed_breaks():
    released = ROOT / "tests/cases/surfaces" / f"{phantom_gym.__version__}.json"
    assert set(breaks(documented(json.loads(released.read_text())), surface())) == set(BREAKS)


def test_each_break_has_its_step_in_the_changelog():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert [name for name, step in BREAKS.items() if not step or step not in changelog] == []


def test_a_removal_a_changed_default_and_a_new_demand_are_breaks():
    released = {"gone": [], "f": ["a", "a=1", "b", "needs b"]}
    now = {"new": [], "f": ["a", "a=2", "b", "b=0", "c", "needs c"]}
    assert list(breaks(released, now)) == ["gone is gone", "f lost a=1", "f now needs c"]


def test_what_the_docs_did_not_show_can_change_but_its_class_cannot_go():
    released = documented({"phantom_gym.Episode": ["game"], "phantom_gym.cli.build_app": []})
    assert list(breaks(released, {"phantom_gym.Episode": ["needs rules"]})) == []
    assert list(breaks(released, {})) == ["phantom_gym.Episode is gone"]
