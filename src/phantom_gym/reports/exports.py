"""The files of `--save` and `--trajectory`. Both are made from the run's records."""

import json
from collections.abc import Collection
from pathlib import Path

from phantom_gym.core.files import replacing
from phantom_gym.core.text import file_names, markdown_cell
from phantom_gym.runs.run import Run
from phantom_gym.runs.tables import scenario_tables, total_tables


def save_results(run: Run, players: Collection[str], out: Path) -> Path:
    """Appends a section for each player, unless the file holds that very section."""
    path = out / "results" / f"{run.name}.md"
    tables, totals = scenario_tables(run.summary()), run.summary(by_scenario=False)
    with replacing(path) as draft:
        text = path.read_bytes() if path.is_file() else b""
        text = text or f"# {markdown_cell(run.name)}\n".encode()
        for own, total in zip(tables, totals, strict=True):
            parts = [own.markdown(), *(table.markdown(level=3) for table in total_tables([total]))]
            section = ("\n" + "\n\n".join(parts) + "\n").encode()
            if total.player in players and section not in text.replace(b"\r\n", b"\n"):
                text += section
        draft.write_bytes(text)
    return path


def save_trajectories(run: Run, players: Collection[str], out: Path) -> Path:
    """Writes one JSON file for each player, an episode at a time. Returns their folder."""
    folder = out / "trajectories" / run.name
    for player, name in file_names(episode.player for episode in run.digests()).items():
        if player in players:
            _write_trajectory(run, player, folder / f"{name}.json")
    return folder


def _write_trajectory(run: Run, player: str, path: Path) -> None:
    head = json.dumps({"run_id": run.name, "player": player, "settings": run.settings})
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(head.removesuffix("}") + ', "episodes": [\n')
        for index, record in enumerate(run.episodes(lambda episode: episode.player == player)):
            file.write((",\n" if index else "") + json.dumps(record, indent=1))
        file.write("\n]}\n")
