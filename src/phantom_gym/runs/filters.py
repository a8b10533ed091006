"""Reads the filters that pick some of a run's players, scenarios or causes."""

from collections.abc import Iterable, Sequence
from itertools import chain

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.text import terminal_text
from phantom_gym.runs.digest import MEMORY_MARK, Digest

Names = str | Iterable[str] | None


def choose_episodes(digests: Sequence[Digest], players: Names, scenarios: Names) -> list[int]:
    """The numbers of the episodes of these players and scenarios.

    A game's name stands for all of its levels and memories, such as `dark-lake@6`.
    """
    chosen_players = choose_names("player", players, (digest.player for digest in digests))
    labels = dict.fromkeys(digest.scenario for digest in digests)
    plain = {label: label.partition(MEMORY_MARK)[0] for label in labels}
    names = {label: (name.split("@")[0], name, label) for label, name in plain.items()}
    chosen = choose_names("scenario", scenarios, chain.from_iterable(names.values()))
    return [
        number
        for number, digest in enumerate(digests)
        if digest.player in chosen_players and chosen.intersection(names[digest.scenario])
    ]


def choose_names(kind: str, given: Names, known: Iterable[str]) -> set[str]:
    """The names that a filter lets through: a list, or names with commas between them.

    None lets all through. A name may itself hold a comma.
    """
    names = list(dict.fromkeys(known))
    if given is None:
        return set(names)
    if isinstance(given, str):
        given = [given] if given in names else given.split(",")
    chosen = set()
    for word in map(str, given):
        alike = {name for name in names if name.lower() == word.strip().lower()}
        if not alike:
            raise UsageError(terminal_text(unknown(kind, word, names)))
        chosen |= {word} & alike or alike
    return chosen
