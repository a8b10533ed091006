"""Tables, progress and log lines in the terminal. Text from users and models stays text."""

import logging
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from textwrap import indent

import rich.box
import rich.table
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from phantom_gym.core.record import Record
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.runs.tables import Table

_log = logging.getLogger(__name__)

LONGEST_QUOTE = 1200
_PIPE_WIDTH = 1000  # In a file or a pipe, a row stays on one line.


def print_tables(tables: Iterable[Table]) -> None:
    console = _console()
    for title, header, rows in tables:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(header):
            table.add_column(_text(name), justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(_text, row))
        console.print(Text(one_line(title), "bold cyan"), table, "")


def print_lines(lines: Iterable[str]) -> None:
    """Prints each text as one paragraph, wrapped at words to the terminal's width."""
    console = _console()
    for line in lines:
        console.print(_text(line))


def print_quoted(title: str, text: str) -> None:
    print(f"  {title}:\n{indent(terminal_text(text), '    | ', lambda line: True)}".rstrip())


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def _text(cell: str) -> Text:
    return Text(one_line(cell))


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar stands in for it.
        print(terminal_text(record.getMessage()), file=sys.stderr)


@contextmanager
def logging_to_stderr(verbose: bool) -> Iterator[None]:
    """Shows this package's messages alone: other libraries' debug logs can hold keys."""
    logger, handler = logging.getLogger("phantom_gym"), _Stderr()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if verbose else logging.WARNING)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def stoppable(on_stop: Callable[[], None]) -> Iterator[None]:
    """Takes SIGTERM as it does Ctrl-C. Either calls `on_stop`, and exits as a shell expects."""
    cause = signal.SIGINT

    def terminate(number: int, frame: object) -> None:
        nonlocal cause
        # `timeout` sends it twice, and a second Ctrl-C would drop the replies under way.
        if cause != signal.SIGTERM:
            cause = signal.SIGTERM
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except KeyboardInterrupt:
        on_stop()
        raise typer.Exit(128 + cause) from None
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Gives a function that updates the bar, with the keywords of Rich's `Progress.update`."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar:
        yield partial(bar.update, bar.add_task(title, total=total))


@contextmanager
def episode_progress(
    played: Counter[str], episodes: int
) -> Iterator[Callable[[Record | None], None]]:
    """Gives a function to call with each record, and with None for each turn of an open game.

    It counts the records' statuses in `played`.
    """
    turns = 0
    with progress_bar("Episodes", episodes) as update:

        def advance(record: Record | None) -> None:
            nonlocal turns
            if record is None:
                turns += 1
            else:
                line = "%(player)s, %(scenario)s, seed %(seed)d: %(status)s, score %(score).2f"
                _log.info(line, record)
                played[str(record["status"])] += 1
            counts = {"turns": turns, "errors": played["error"]}
            figures = ", ".join(f"{count:,} {noun}" for noun, count in counts.items() if count)
            description = f"Episodes ({figures})" if figures else "Episodes"
            update(advance=int(record is not None), description=description)

        yield advance
