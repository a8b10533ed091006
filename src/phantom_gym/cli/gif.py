"""phantom-gym gif"""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phantom_gym.cli.flags import RUN_HELP
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import terminal_text

_FEW = 3  # So few GIFs take less time than starting workers does.
_NUMBERS = re.compile(r"-?[0-9]{1,18}(,[0-9]{1,18})*,?")


def command(
    run: Annotated[list[str], Argument(metavar="RUN", help=RUN_HELP)],
    episodes: Annotated[
        list[str] | None,
        Option(metavar="N...", help="The episodes to animate, from 0, as in --episodes 0 1 2."),
    ] = None,
    max_cols: Annotated[int, Option(min=1, help="The most episodes to show side by side.")] = 5,
    duration: Annotated[
        int, Option(min=20, max=10_000, help="How many milliseconds each frame lasts.")
    ] = 800,
    limit: Annotated[
        int, Option(min=1, help="The most GIFs to write if --episodes is not given.")
    ] = 16,
    truth: Annotated[
        bool, Option("--truth", help="Draw what is hidden from the player in every frame.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="The folder to write to. The default is gifs in the run's folder.")
    ] = None,
) -> None:
    """Animate episodes as GIFs. Episodes on the same board are shown side by side."""
    from phantom_gym.core.executors import map_in_order, open_executor
    from phantom_gym.reports.gifs import plan_gifs, write_gif
    from phantom_gym.reports.transcript import load_played, records_at

    source, numbers = _run_and_episodes(run, episodes or [])
    opened = load_played(source)
    plan = list(plan_gifs(opened.digests(), numbers).items())
    folder = out or opened.folder / "gifs"
    chosen = {folder / name: panels for name, panels in (plan if numbers else plan[:limit])}
    write = partial(write_gif, max_cols=max_cols, duration=duration, truth=truth)
    jobs = (partial(write, [*records_at(opened, own)], p.absolute()) for p, own in chosen.items())
    with open_executor(None) if len(chosen) > _FEW else ThreadPoolExecutor(1) as executor:
        for path, stride in zip(chosen, map_in_order(executor, call, jobs), strict=True):
            skipped = f" (too long to show whole: one call in {stride})" if stride > 1 else ""
            print(f"{terminal_text(path)}{skipped}", flush=True)
    if not numbers and len(plan) > limit:
        print(f"That is {limit} of {len(plan)} GIFs. Raise --limit, or choose with --episodes.")


def _run_and_episodes(arguments: list[str], episodes: list[str]) -> tuple[Path, list[int]]:
    """An option takes one value, so the rest of `--episodes 0 1 2` arrives among the arguments."""
    source, *rest = sorted(arguments, key=lambda word: bool(_NUMBERS.fullmatch(word)))
    if rest and not episodes:
        raise UsageError(
            f"gif takes one run, but got {quote(rest[0])} too. Episode numbers follow --episodes."
        )
    for word in episodes + rest:
        if not _NUMBERS.fullmatch(word):
            raise UsageError(f"--episodes takes whole numbers, such as 0 1 2; got {quote(word)}.")
    return Path(source), [int(part) for word in episodes + rest for part in word.split(",") if part]
