"""Text spaces that hold any character, and that cross to an AsyncVectorEnv's workers."""

import ctypes
import multiprocessing
import string
from collections.abc import Iterable, Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

from phantom_gym.core.errors import MAX_TEXT_BYTES


class AnyText(Text):
    """Any string up to a limit. Boards hold emoji, and models write what they like."""

    def __init__(self) -> None:
        super().__init__(MAX_TEXT_BYTES, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_length={self.max_length})"


class Replies(AnyText):
    """Any reply. A sample is a readable one, since random characters would only forfeit."""

    def __init__(self, examples: Iterable[str]) -> None:
        super().__init__()
        self.examples = tuple(examples)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None:
            return super().sample(mask, probability)
        return self.examples[self.np_random.integers(len(self.examples))]


class _SharedTexts(Sequence[str]):
    """Decodes on each read.

    AsyncVectorEnv reads its shared memory once, and then hands out copies of what it read. That
    suits an array, which is a live view, but Gymnasium's own Text would stay as it was at first.
    """

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(_SharedTexts(self._buffers[index]))
        size, content = self._buffers[index]
        return ctypes.string_at(content, size.value).decode()

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> tuple[Any, ...]:
    most_bytes = 4 * space.max_length
    return tuple((ctx.RawValue("q"), ctx.RawArray("c", most_bytes)) for _ in range(n))


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, value: str, shared_memory: Any) -> None:
    size, content = shared_memory[index]
    encoded = value.encode()
    content.raw, size.value = encoded, len(encoded)
