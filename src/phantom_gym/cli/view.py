"""phantom-gym view"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument

from phantom_gym.cli.flags import Port
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text
from phantom_gym.server.settings import address, listen


def command(
    folder: Annotated[
        Path, Argument(help="A run's folder, or any folder that holds runs or vf-eval results.")
    ] = Path("outputs"),
    port: Port = 8002,
) -> None:
    """Browse runs, episodes and turns in a local web page, even while they are played."""
    root = folder.parent if folder.is_file() else folder
    if not root.is_dir():
        raise UsageError(
            f"There is no folder {terminal_text(folder)}. Name the one that holds your runs, or "
            "make a first run with `phantom-gym bench`."
        )
    try:
        listener = listen("127.0.0.1", port)
    except UsageError:
        raise UsageError(
            f"Port {port} is taken or not allowed. Choose another --port, or 0 for any free one."
        ) from None
    with listener, suppress(KeyboardInterrupt):
        from phantom_gym.browser.view.app import Library, create_app
        from phantom_gym.browser.web import serve

        reading = terminal_text(f"It reads {root}, and changes nothing. Ctrl+C stops.")
        print(f"View at {address(listener)}\n{reading}", flush=True)
        serve(create_app(Library(root)), listener)
