"""The models that the docs and messages give as examples are ones that users can still call."""

import re
from pathlib import Path

from phantom_gym.models.routes import litellm

ROOT = Path(__file__).parents[2]
PLACES = ["README.md", ".env.example", "docs/*.md", "examples/**/*.py", "src/**/*.py"]
# Open weights such as gpt-oss are served by the user, and are never retired.
NAME = re.compile(r"(?:\bollama/[a-z]+\d|\b(?:gpt-|gemini-|claude-[a-z]+-)\d)(?:[\w.:-]*\w)?")


def test_every_example_model_is_listed_and_has_no_retirement_date():
    named = {
        (name, path.relative_to(ROOT).as_posix())
        for place in PLACES
        for path in ROOT.glob(place)
        for name in NAME.findall(path.read_text("utf-8"))
    }
    assert "README.md" in {path for _, path in named}
    listed = litellm().model_cost
    current = {name for name, entry in listed.items() if "deprecation_date" not in entry}
    assert sorted((name, path) for name, path in named if name not in current) == []
