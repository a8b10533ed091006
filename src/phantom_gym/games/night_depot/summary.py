"""The form in which a training position asks for a summary, and how one is marked."""

import re
from collections.abc import Sequence

from phantom_gym.core.facts import Fact
from phantom_gym.games.night_depot.view import bay_at

_MARKUP = str.maketrans("", "", "*_`\"'()[]")
_LINE = re.compile(
    r"(?:^|[;>])[^a-z;>\n]*+(?:rule:? |(?:the )?crate of )?"  # It passes over a bullet or a number.
    r"(crates from [a-z]++|[a-z]++ [a-z]++)((?:,? (?:by |on )?(?:forklift|cart) \d++)*+)"
    r"[ \t]*+[-:=|>\u2013\u2014\u2192]++[ \t]*+(?:bay )?([a-z]\d++)([^;\n]*+)",
    re.MULTILINE,
)
_CARRIER = re.compile(r"(?:forklift|cart) \d+")


class DepotSummary:
    instructions = (
        "Write a line for each crate that is still in the depot and each rule in force, in these "
        "forms:\nbrass hinges by forklift 3: K4\nsteel cups on cart 126: B2\noak pegs: D7\n"
        "crates from Northworks: C1\nName the forklift while a crate stands where its slip sent "
        "it, and the cart until that is towed. A false or outdated line counts against you."
    )

    def write(self, facts: Sequence[Fact]) -> str:
        return "\n".join(sorted(f"{content}: {bay_at(cell)}" for cell, content, _ in facts))

    def share(self, summary: str, wanted: str, allowed: str) -> float:
        """A right bay earns only half without the forklift or cart that a later line may need."""
        claims, right = _read(summary), _read(wanted)
        kept = [right[placed] in ("", claims[placed]) for placed in claims.keys() & right.keys()]
        false = claims.keys() - right.keys() - _read(allowed).keys()
        return max(0, (len(kept) + sum(kept)) / 2 - len(false)) / len(right)


def _read(summary: str) -> dict[tuple[str, str], str]:
    """Each crate or rule with its bay, and the last forklift or cart that its line names."""
    lines = _LINE.findall(summary.lower().translate(_MARKUP))
    return {
        (subject, bay): ["", *_CARRIER.findall(before + after)][-1]
        for subject, before, bay, after in lines
    }
