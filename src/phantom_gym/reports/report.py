"""The HTML report: the viewer's page in one file, with its figures and some episodes embedded."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from phantom_gym.core.files import replace_file
from phantom_gym.reports.catalogue import Catalogue, EpisodeRow, IndexedRun
from phantom_gym.reports.failures import sample
from phantom_gym.reports.overview import overview, render, script, style
from phantom_gym.reports.players import named_runs
from phantom_gym.reports.replays import SHAPE_LIMIT, Limits, Playback
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.runs.run import Run

_SAMPLED = Limits(text=20_000, shapes=SHAPE_LIMIT, turns=200)
_MOST_TURNS_ASKED_FOR = 2_000
_MOST_LINKED = 200
_MOST_SHAPES = 600_000
"""What the sample may draw on large boards, since drawing takes most of a report's time."""
_MOST_CANDIDATES = 2_000
_ASKED_FOR = re.compile(rb'<meta name="asked-for" content="([0-9]*);([0-9a-f ]*)">')


def write_report(
    runs: Sequence[Run],
    path: Path,
    replays: int | None = None,
    episodes: Iterable[str] | None = None,
) -> None:
    """Writes the report.

    `replays` is how many episodes to embed, if not a sample that is quick to draw. Those that
    `episodes` names, such as "390" or "run-1-episode-390", are embedded as well. A private board
    would give its seed away, so one is embedded only if either of those asks for it. With neither,
    a run's report keeps what the one that it replaces was asked for.
    """
    catalogue = Catalogue()
    with closing(catalogue.database):
        indexed = [IndexedRun(catalogue, run.path, key) for key, run in named_runs(runs).items()]
        for run in indexed:
            run.catch_up()
        group = RunGroup(indexed)
        named = [group.at(anchor) for anchor in episodes or ()]
        if replays is None and episodes is None:
            replays, named = _asked_before(path, indexed[0])
        figures = overview(group)
        chosen = {each.id: each for each in (*_sample(group, figures, replays), *named)}
        sampled = _SAMPLED._replace(shapes=min(SHAPE_LIMIT, _MOST_SHAPES // max(1, len(chosen))))
        boards: dict[bytes, int] = {}
        embedded = []
        for each in sorted(chosen.values(), key=group.order):
            is_asked = replays is not None or each in named
            limits = _SAMPLED._replace(turns=_MOST_TURNS_ASKED_FOR) if is_asked else sampled
            board = boards.setdefault(each.digest.board_hash, len(boards))
            embedded.append(_embedded(group, each, limits) | {"board": board})
        asked_for = " ".join(each.id.partition("-")[0] for each in named)
        page = render(
            "page.html",
            title=", ".join(run.name for run in runs),
            overview=render("overview.html", **figures),
            total=figures["total"],
            embedded={"runs": [[run.id, len(run)] for run in indexed], "episodes": embedded},
            asked_for=f"{'' if replays is None else replays};{asked_for}" * (len(runs) == 1),
            private=any(player.has_private_boards for player in group.players),
            style=style(),
            script=script(),
            script_hash=base64.b64encode(hashlib.sha256(script().encode()).digest()).decode(),
        )
    replace_file(path, page.encode(errors="replace"))


def _asked_before(path: Path, run: IndexedRun) -> tuple[int | None, list[EpisodeRow]]:
    with suppress(OSError):
        if found := _ASKED_FOR.search(path.read_bytes()):
            named = (run.catalogue.find(f"{own}-{run.id}") for own in found[2].decode().split())
            return int(found[1]) if found[1] else None, list(filter(None, named))
    return None, []


def _sample(group: RunGroup, figures: dict[str, Any], count: int | None) -> list[EpisodeRow]:
    """A spread of episodes and, unless `count` is given, those that the figures link to."""
    cells = list(group.player_of)
    costliest = [cell.costliest() for cell in cells]
    others = (each for cell in cells for each in islice(cell.episodes(), _MOST_CANDIDATES))
    candidates = list({each.id: each for each in (*costliest, *others)}.values())
    digests = [each.digest._replace(player=group.player_of[each.cell].label) for each in candidates]
    spread = [candidates[place] for place in sample(digests, count, range(len(costliest)))]
    if count is not None:
        return spread
    linked = [listing for own in figures["diagnosed"].values() for listing, _ in own]
    linked += (listing for own in figures["lost"].values() for _, _, listing, _ in own)
    linked += costliest
    linked += (each for cell in cells for each in islice(cell.episodes("failed"), 1))
    chosen = (*spread, *linked[:_MOST_LINKED])
    return [each for each in chosen if not group.player_of[each.cell].has_private_boards]


def _embedded(group: RunGroup, listing: EpisodeRow, limits: Limits) -> dict[str, Any]:
    """The replay is gzipped JSON in base64, which no text inside it can break out of."""
    replay = Playback(listing.record()).data(group, listing, None, limits)
    text = json.dumps(replay, separators=(",", ":"))
    is_private = group.player_of[listing.cell].has_private_boards
    return {
        "row": group.row(listing) | ({"seed": "private"} if is_private else {}),
        "tags": group.tags(listing),
        "packed": base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode(),
    }
