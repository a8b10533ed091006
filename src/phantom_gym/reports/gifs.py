"""Decides which episodes share a GIF, and what each file is called."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import file_name
from phantom_gym.runs.digest import BoardKey, Digest

_MOST_PANELS = 20


def plan_gifs(digests: Sequence[Digest], episodes: Sequence[int] = ()) -> dict[str, list[int]]:
    """The episode numbers in each GIF, by file name: a board of every scenario, then a second.

    Each of `episodes` brings along its player's other rollouts of that board.
    """
    for number in episodes:
        if not 0 <= number < len(digests):
            raise UsageError(
                f"Episode {number} is out of range: this run's episodes are numbered "
                f"0 to {len(digests) - 1}."
            )
    wanted = {(digests[number].player, digests[number].board) for number in episodes}
    boards: dict[BoardKey, list[int]] = defaultdict(list)
    for number, digest in enumerate(digests):
        if not wanted or (digest.player, digest.board) in wanted:
            boards[digest.board].append(number)
    met: Counter[str] = Counter()
    ranked = []
    for (scenario, seed, _), numbers in boards.items():
        for start in range(0, len(numbers), _MOST_PANELS):
            panels = numbers[start : start + _MOST_PANELS]
            name = f"episode_{panels[0]}_{file_name(scenario)}_seed{seed}.gif"
            ranked.append((met[scenario], panels, name))
            met[scenario] += 1
    return {name: panels for _, panels, name in sorted(ranked)}
