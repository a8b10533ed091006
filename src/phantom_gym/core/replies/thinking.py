"""Drops a reply's thoughts, by the markers of every model family."""

import re

from phantom_gym.core.replies.families import FAMILIES, Family
from phantom_gym.core.replies.full_width import plain

_THOUGHT_MARKERS = [
    (re.compile("|".join(patterns)), family, kind)
    for family in FAMILIES
    for kind, patterns in (
        ("start", family.thought_starts),
        ("end", family.thought_ends),
        ("answer", family.answer_starts),
    )
    if patterns
]
_PATTERNS = [p for f in FAMILIES for p in (*f.thought_starts, *f.thought_ends, *f.answer_starts)]
_ANY_MARKER = re.compile("|".join(_PATTERNS))
# Markers that start with a word slow the search through prose, and few replies have those words.
_MARKER_WORDS = {word[0] for p in _PATTERNS if (word := re.match(r"[a-z]+(?![?*{])", p))}
_SIGN_MARKER = re.compile("|".join(p for p in _PATTERNS if not p.startswith(tuple(_MARKER_WORDS))))
_OPENS_WITH_ANSWER = re.compile("|".join(filter(None, (f.opens_with_answer for f in FAMILIES))))
_END_TOKENS = tuple(token for family in FAMILIES for token in family.end_tokens)


def without_thinking(text: str) -> str:
    """Drops thoughts, also one that lacks its opening or closing marker, and the end tokens.

    Only a marker of the family that opened a thought can close it.
    """
    folded = plain(text)
    stop = _before_end_tokens(folded)
    kept: list[str] = []
    start, answered = 0, bool(_OPENS_WITH_ANSWER.match(folded))
    thinker: Family | None = None
    markers = _ANY_MARKER if any(word in folded for word in _MARKER_WORDS) else _SIGN_MARKER
    for marker in markers.finditer(folded, 0, stop):
        family, kind = next(
            (family, kind)
            for pattern, family, kind in _THOUGHT_MARKERS
            if pattern.match(folded, marker.start(), stop)
        )
        if thinker is None:
            kept.append(text[start : marker.start()])
            if kind == "end":
                kept.clear()
        elif thinker is not family:
            continue
        if kind == "answer":
            if not answered:
                kept.clear()
            kept.append("\n" if answered else "")
            answered = True
        start, thinker = marker.end(), family if kind == "start" else None
    return "".join(kept) + ("" if thinker else text[start:stop])


def _before_end_tokens(text: str) -> int:
    stop, end = len(text), len(text.rstrip())
    while text.endswith(_END_TOKENS, 0, end):
        stop = end = end - next(len(t) for t in _END_TOKENS if text.endswith(t, 0, end))
        while end and text[end - 1].isspace():
            end -= 1
    return stop
