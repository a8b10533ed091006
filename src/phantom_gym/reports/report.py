"""The HTML report: the viewer's page in one file, with its figures and some episodes embedded."""

import base64
import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from phantom_gym.core.files import replace_file
from phantom_gym.reports.catalogue import Catalogue, EpisodeRow, IndexedRun
from phantom_gym.reports.failures import sample
from phantom_gym.reports.overview import overview
from phantom_gym.reports.pages import render, script, style
from phantom_gym.reports.players import has_private_boards
from phantom_gym.reports.replays import SHAPE_LIMIT, Limits, Playback
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.runs.digest import EpisodeKey
from phantom_gym.runs.run import Run

_SAMPLED = Limits(text=20_000, shapes=SHAPE_LIMIT, turns=200)
_ASKED_FOR = _SAMPLED._replace(turns=2_000)
_MOST_LINKED = 200
_MOST_SHAPES = 600_000
"""What the sample may draw on large boards, since drawing takes most of a report's time."""
_MOST_CANDIDATES = 2_000


class _PrivateRun(IndexedRun):
    """A run on private boards. Its episodes' ids count the boards, and do not hash their seeds."""

    def episode_id(self, key: EpisodeKey) -> str:
        player, label, seed, rollout = key
        number = seed - self.description["bench"]["first_seed"]
        return super().episode_id((player, label, number, rollout))


def write_report(
    runs: Sequence[Run], path: Path, replays: int | None = None, episodes: Iterable[str] = ()
) -> None:
    """Writes the report.

    `replays` is how many episodes to embed, if not a sample that is quick to draw. Those that
    `episodes` names, such as "390" or "run-1-episode-390", are embedded as well. A private
    board would give its seed away, so one is embedded only if either of those asks for it.
    """
    with closing(Catalogue()) as catalogue:
        group = RunGroup(list(_indexed(catalogue, runs)))
        named = [group.at(anchor) for anchor in episodes]
        figures = overview(group)
        picked = _sample(group, figures, replays)
        picked = [each for each in picked if replays is not None or not _is_private(each)]
        chosen = {each.id: each for each in (*picked, *named)}
        boards: dict[bytes, int] = {}
        asked_for = {each.id for each in named} if replays is None else chosen
        sampled = _SAMPLED._replace(shapes=min(SHAPE_LIMIT, _MOST_SHAPES // max(1, len(chosen))))
        embedded = {
            "counts": [len(run) for run in group.runs],
            "episodes": [
                _embedded(group, each, _ASKED_FOR if each.id in asked_for else sampled)
                | {"board": boards.setdefault(each.digest.board_hash, len(boards))}
                for each in sorted(chosen.values(), key=group.order)
            ],
        }
        page = render(
            "page.html",
            title=", ".join(run.name for run in runs),
            overview=render("overview.html", **figures),
            total=figures["total"],
            embedded=embedded,
            private=any(isinstance(run, _PrivateRun) for run in group.runs),
            style=style(),
            script=script(),
            script_hash=base64.b64encode(hashlib.sha256(script().encode()).digest()).decode(),
        )
    replace_file(path, page.encode(errors="replace"))


def _indexed(catalogue: Catalogue, runs: Sequence[Run]) -> Iterator[IndexedRun]:
    names = Counter(run.name for run in runs)
    for place, run in enumerate(runs, 1):
        key = run.name if names[run.name] == 1 else f"{run.name} #{place}"
        kind = _PrivateRun if has_private_boards(run.description) else IndexedRun
        indexed = kind(catalogue, run.path, key)
        indexed.catch_up()
        yield indexed


def _is_private(listing: EpisodeRow) -> bool:
    return isinstance(listing.cell.run, _PrivateRun)


def _sample(group: RunGroup, figures: dict[str, Any], count: int | None) -> list[EpisodeRow]:
    """A spread of episodes and, unless `count` is given, those that the figures link to."""
    catalogue = group.catalogue
    cells = [cell for player in group.players for cell in group.cells[player]]
    costliest = [catalogue.costliest(cell) for cell in cells]
    errors = [each for cell in cells for each in islice(catalogue.episodes(cell, "failed"), 1)]
    examples = [listing for causes in figures["diagnosed"] for _, listing in causes.shares]
    examples += (each.listing for own in figures["lost"].values() for each in own)
    candidates = [
        each for cell in cells for each in islice(catalogue.episodes(cell), _MOST_CANDIDATES)
    ]
    candidates = list({each.id: each for each in (*costliest, *candidates)}.values())
    digests = [each.digest._replace(player=group.player_of(each.cell).label) for each in candidates]
    spread = [candidates[place] for place in sample(digests, count, range(len(costliest)))]
    linked = [*examples, *costliest, *errors][:_MOST_LINKED] if count is None else []
    return [*spread, *linked]


def _embedded(group: RunGroup, listing: EpisodeRow, limits: Limits) -> dict[str, Any]:
    """The replay is gzipped JSON in base64, which no text inside it can break out of."""
    diagnosed, losses = group.diagnoses.get(listing.id, ()), group.losses.get(listing.id, ())
    data = Playback(listing.record()).data(diagnosed, losses, None, limits)
    text = json.dumps(data, separators=(",", ":"))
    return {
        "row": group.row(listing) | ({"seed": "private"} if _is_private(listing) else {}),
        "tags": group.tags(listing),
        "packed": base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode(),
    }
