"""A scenario: a game with a recipe of options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Scenario:
    """A named recipe: a game and its options. It gives a board for any seed."""

    id: str
    game: str
    title: str
    description: str = ""
    family: str = ""
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    seed_name: str | None = None
    """What is hashed with the seed, if not the id. Renaming a file must not change its boards."""
