"""Animates episodes of one board side by side, and decides which of them share a GIF."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from phantom_gym.core.drawing import FAINT_INK, INK, PAPER, Circle, Drawing, Label, Line, Rect
from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replacing
from phantom_gym.core.png import font, to_image
from phantom_gym.core.record import Record, calls_of, rebuild
from phantom_gym.core.text import file_name
from phantom_gym.core.verdicts import COLOURS
from phantom_gym.judging.replay import replay
from phantom_gym.reports.players import without_memory
from phantom_gym.reports.transcript import PLAYED, call_text, rings
from phantom_gym.runs.digest import MEMORY_MARK, BoardKey, Digest

_MOST_PANELS = 20
_HEADER, _GAP, _PAD = 78, 8, 10
_BACKDROP, _WHITE, _WON, _LOST = "#cbd5e1", "#ffffff", "#dcfce7", "#fee2e2"
_ENDING_HOLD = 3
GOOD, BAD = COLOURS["sound"], COLOURS["blunder"]

# Pillow holds every frame until it has written the file.
_PIXEL_LIMIT = 250_000_000


class _Still(NamedTuple):
    """One episode in one frame."""

    board: Drawing
    lines: tuple[str, str]
    verdict: str | None = None
    is_won: bool | None = None
    """None until its end."""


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
            boards[without_memory(digest).board].append(number)
    met: Counter[str] = Counter()
    ranked = []
    for (scenario, seed, _), numbers in boards.items():
        for start in range(0, len(numbers), _MOST_PANELS):
            panels = numbers[start : start + _MOST_PANELS]
            name = f"episode_{panels[0]}_{file_name(scenario)}_seed{seed}.gif"
            ranked.append((met[scenario], panels, name))
            met[scenario] += 1
    return {name: panels for _, panels, name in sorted(ranked)}


def write_gif(
    records: Sequence[Record],
    path: Path,
    *,
    max_cols: int = 5,
    duration: int = 800,
    truth: bool = False,
) -> int:
    """Writes the GIF, and returns the calls to a frame: 1, unless that would fill the memory."""
    cols = min(max_cols, len(records))
    rows, first = math.ceil(len(records) / cols), rebuild(records[0]).view().drawing()
    last = 1 + max(len([*calls_of(record)]) for record in records)
    stride = math.ceil(rows * cols * first.width * (first.height + _HEADER) * last / _PIXEL_LIMIT)
    panels = [list(_stills(record, stride, truth)) for record in records]
    boards = [still.board for own in panels for still in own]
    width, height = max(b.width for b in boards), max(b.height for b in boards) + _HEADER
    size = cols * (width + _GAP) + _GAP, rows * (height + _GAP) + _GAP
    sheet = Image.new("RGB", size, _BACKDROP)
    count, palette = max(map(len, panels)), _palette(boards)

    def frame(number: int) -> Image.Image:
        for index, (record, own) in enumerate(zip(records, panels, strict=True)):
            if number < len(own):
                board, (row, col) = own[number].board, divmod(index, cols)
                header = tuple(_header(record, own[number], width))
                x, y = _GAP + col * (width + _GAP), _GAP + row * (height + _GAP)
                sheet.paste(PAPER, (x, y, x + width, y + height))
                sheet.paste(to_image(Drawing(width, _HEADER, header, board.grid)), (x, y))
                sheet.paste(to_image(board), (x + (width - board.width) // 2, y + _HEADER))
        return sheet.quantize(palette=palette, dither=Image.Dither.NONE)

    later, times = map(frame, range(1, count)), [duration] * (count - 1) + [duration * _ENDING_HOLD]
    with replacing(path) as draft:
        frame(0).save(draft, "GIF", save_all=True, append_images=later, duration=times, loop=0)
    return stride


def _stills(record: Record, stride: int, truth: bool) -> Iterator[_Still]:
    """The start, the board after every `stride` calls, and at last the truth."""
    episode, total = rebuild(record), 0.0
    game = episode.game

    def board(shows_truth: bool) -> Drawing:
        return (game.truth(episode.state) if shows_truth else episode.view()).drawing()

    yield _Still(board(truth), ("Start", f"{record['scenario']}, seed {record['seed']}"))
    for number, position in enumerate(replay(record), 1):
        episode, call, total = position.after, position.call, total + position.call["reward"]
        if number % stride == 0:
            after = board(truth)
            marks = rings(after.grid, game, call, PLAYED) if call["tool"] else ()
            action = f"Step {episode.state.steps}: {call_text(call)}"
            lines = action, f"Reward {call['reward']:+.3f}, sum {total:+.3f}"
            yield _Still(after._replace(shapes=(*after.shapes, *marks)), lines, call["verdict"])
    status = str(record["status"])
    ending = f"{status.replace('_', ' ').capitalize()} at step {episode.state.steps}"
    scores = f"Score {record['score']:.2f}, reward {record['reward']:+.3f}"
    lines = ending, "Not scored" if status == "error" else scores
    yield _Still(board(True), lines, is_won=status == "won")


def _header(record: Record, still: _Still, width: int) -> Iterator[Rect | Circle | Line | Label]:
    memory, room = record.get("entry", "").partition(MEMORY_MARK)[2], width - 2 * _PAD
    title = f"{record['player']} ({memory})" if memory else str(record["player"])
    title += f", rollout {record['rollout']}" if record["rollout"] else ""
    yield Rect(0, 0, width, _HEADER, _WHITE)
    yield _line(title, 17, 16, INK, room)
    if still.is_won is not None:
        x, y, room = width - 26, 53, room - 40
        tick = [((x - 7, y), (x - 2, y + 6), (x + 7, y - 6))]
        cross = [((x - 6, y - 6), (x + 6, y + 6)), ((x - 6, y + 6), (x + 6, y - 6))]
        yield Rect(0, 30, width, _HEADER - 30, _WON if still.is_won else _LOST)
        yield Circle(x, y, 15, GOOD if still.is_won else BAD)
        yield from (Line(points, _WHITE, 3) for points in (tick if still.is_won else cross))
    yield _line(still.lines[0], 43, 14, INK, room)
    yield _line(still.lines[1], 64, 13, FAINT_INK, room)
    if still.verdict in COLOURS:
        size = font(13).getlength(text := still.verdict.replace("_", " ")) + 16
        yield Rect(width - _PAD - size, 54, size, 20, COLOURS[still.verdict], None, 10)
        yield Label(width - _PAD - size / 2, 64, text, 13, _WHITE)


def _line(text: str, y: int, size: int, colour: str, room: int) -> Label:
    """One line of ASCII that fits the room. Pillow's own font has little else."""
    shown = text = text[:200].encode("unicode_escape").decode()
    while font(size).getlength(shown) > room:
        shown = f"{(text := text[:-1])}..."
    return Label(_PAD, y, shown, size, colour, "start")


def _palette(boards: Sequence[Drawing]) -> Image.Image:
    """One palette for all frames, so that nothing flickers.

    It holds every colour drawn, and spends the rest on the blends at the edges of shapes.
    One place stays free for transparency, with which Pillow stores only what a frame changes.
    """
    names = {_BACKDROP, _WHITE, PAPER, INK, FAINT_INK, _WON, _LOST, *COLOURS.values()}
    for shape in {shape for board in boards for shape in board.shapes}:
        names.update(filter(None, (getattr(shape, part, None) for part in ("fill", "stroke"))))
    colours = np.array([ImageColor.getrgb(name)[:3] for name in sorted(names)])
    ends = [np.array(ImageColor.getrgb(other)) for other in (_WHITE, INK)]
    blends = np.concatenate([np.linspace(colours, end, 6)[1:-1] for end in ends]).astype(np.uint8)
    exact = Image.fromarray(np.array([colours], np.uint8)).quantize(160).getpalette() or []
    rest = Image.fromarray(blends).quantize(255 - len(exact) // 3).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette([*exact, *rest])
    return palette
