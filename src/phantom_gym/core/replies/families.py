"""The table of model families' markers for thoughts, calls and ends, and the dropping of thoughts.

The markers come from the families' chat templates. They are regular expressions for `plain` text,
in which DeepSeek's full-width bars and low blocks are `|` and `_`. Start each with a literal
character, which keeps the search fast, and bound each repeat or make it possessive, which keeps it
linear. A thought's marker has no group. All rows apply to every reply, whichever model wrote it.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from phantom_gym.core.replies.form import compiled, plain


class Tags(NamedTuple):
    """Arguments that are written as tags, with each value as it is between two of them."""

    opening: str
    """Has the group `key`, and a group `string` that matches if the value is declared as text."""
    closing: str
    end: str
    """What ends the call."""


class CallForm(NamedTuple):
    """One way to write a tool call in text. The first form whose marker and head match is read."""

    marker: str
    head: str
    """What follows the marker. It has the group `name`, unless the body holds the name."""
    body: Literal["json_calls", "python_calls", "json_arguments", "loose_arguments"] | Tags


class Family(NamedTuple):
    name: str
    thought_starts: tuple[str, ...] = ()
    thought_ends: tuple[str, ...] = ()
    answer_starts: tuple[str, ...] = ()
    """For a family that writes in channels. All that comes before the first of these is thought."""
    opens_with_answer: str | None = None
    """Matches the start of a reply whose first channel holds no thought, and has no marker."""
    calls: tuple[CallForm, ...] = ()
    box: str | None = None
    """What opens a final answer."""
    end_tokens: tuple[str, ...] = ()
    """Plain strings, which are dropped from the end of a reply."""


_NAME = r"(?P<name>[\w.:-]{1,80}+)"
_KEY = r"(?P<key>[\w.-]{1,80}+)"
_QUOTE = r"""["'\u201c\u201d]?"""
_FENCE = r"\s*+(?:```\w*+\s*+)?"
_JSON = _FENCE + r"(?=\{|\[\s*+\{)"
_PYTHON = _FENCE + r"(?=\[?\s*+[\w.]++\()"
_TOOL_CALL = r"<(?i:tool_call)>(?!\s*+<function=)"
_CALL_BEGIN = r"<\|tool_call_begin\|>"
_DSML = r"\|DSML\| ?"
_DSML_OPENING = r'(?:\s++string="(?:(?P<string>true)|false)")?\s*+>'
_ADDRESSED = r"\s*+to=functions\."


def _xml(call: str, argument: str, opens: str = r"\s*+>", closes: str = "") -> CallForm:
    """`<call name="..."><argument name="...">...`, where `opens` and `closes` go around a value."""
    opening = rf"<{argument}\s++name={_QUOTE}{_KEY}{_QUOTE}{opens}"
    tags = Tags(opening, f"{closes}</{argument}>", f"</{call}>")
    return CallForm(rf"<{call}\b", rf"\s++name={_QUOTE}{_NAME}{_QUOTE}\s*+>", tags)


_IN_CDATA = _xml("function", "param", r">(?:<!\[CDATA\[)?", r"(?:\]\]>)?")

FAMILIES = (
    Family(
        "Most families",
        thought_starts=(r"<(?i:think|thinking)>",),
        thought_ends=(r"</(?i:think|thinking)>",),
        end_tokens=("<|endoftext|>", "</s>"),
    ),
    Family(
        "Qwen, Hermes",
        calls=(
            CallForm(_TOOL_CALL, _JSON, "json_calls"),
            CallForm(_TOOL_CALL, _PYTHON, "python_calls"),
            CallForm(
                "<function=",
                rf"{_QUOTE}{_NAME}{_QUOTE}>(?!\s*+\{{)",
                Tags(
                    rf"<parameter={_QUOTE}{_KEY}{_QUOTE}>(?:\r?\n)?",
                    r"(?:\r?\n)?(?:</parameter>|(?=<parameter=|</function>))",
                    "</function>|</tool_call>",
                ),
            ),
        ),
        box=r"\\(?:boxed|fbox)\s*+\{",
        end_tokens=("<|im_end|>",),
    ),
    Family(
        "Llama",
        calls=(
            CallForm(r"<\|python_tag\|>", _JSON, "json_calls"),
            CallForm(r"<\|python_tag\|>", _PYTHON, "python_calls"),
            CallForm(r"<\|python_start\|>", _PYTHON, "python_calls"),
            CallForm("<function=", rf"{_QUOTE}{_NAME}{_QUOTE}>", "json_arguments"),
        ),
        end_tokens=("<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "<|end_of_text|>"),
    ),
    Family(
        "Mistral",
        thought_starts=(r"\[THINK\]",),
        thought_ends=(r"\[/THINK\]",),
        calls=(
            CallForm(r"\[TOOL_CALLS\]", _JSON, "json_calls"),
            CallForm(
                r"\[TOOL_CALLS\]",
                rf"\s*+{_NAME}\s*+(?:\[CALL_ID\][\w-]*+\s*+)?(?:\[ARGS\])?",
                "json_arguments",
            ),
        ),
    ),
    Family(
        # A server that skips special tokens leaves the names of the role and the channel run
        # together with the text. A message to a function is a call on any channel.
        "gpt-oss, Muse",
        thought_starts=(
            r"=(?<=to=)self<\|message\|>",
            rf"<\|channel\|>\s*+analysis(?!{_ADDRESSED})",
            rf"assistantanalysis(?!{_ADDRESSED})",
            r"analysis(?:(?<=\Aanalysis)|(?<=\A\sanalysis))(?=[^\W_]|[>{])",
        ),
        answer_starts=(
            r"<\|start\|>assistant(?:final|commentary)?(?!analysis)",
            r"<\|channel\|>\s*+final(?:\s*+<\|constrain\|>\w*+)?(?:\s*+<\|message\|>)?",
            rf"<\|channel\|>(?<!\w<\|channel\|>)\s*+(?:commentary|analysis(?={_ADDRESSED}))",
            r"<\|end\|>(?=\s*+(?!<\||assistant)\S)",
            rf"assistant(?:final|commentary|(?:analysis)?(?={_ADDRESSED}))",
            r"final(?<=\Afinal)(?=[A-Z>{<])",
        ),
        opens_with_answer=rf"(?:commentary)?{_ADDRESSED}|\s*+to=(?!self<)[\w.]++<\|message\|>",
        calls=(
            CallForm(
                r"=(?<=to=)functions\.",
                r"(?P<name>[\w.-]{1,80}?)(?:(?<!_)json)?(?![\w.-])"
                r"(?:\s*+(?:<\|(?:channel|constrain|message)\|>|commentary|json|code)){0,6}",
                "json_arguments",
            ),
            _xml("atem:invoke", "atem:parameter"),
        ),
        end_tokens=("<|return|>", "<|end|>"),
    ),
    Family(
        "DeepSeek",
        calls=(
            CallForm(_CALL_BEGIN, rf"\s*+function<\|tool_sep\|>{_NAME}", "json_arguments"),
            CallForm(_CALL_BEGIN, rf"\s*+{_NAME}\s*+<\|tool_sep\|>", "json_arguments"),
            _xml(f"{_DSML}invoke", f"{_DSML}parameter", _DSML_OPENING),
        ),
        end_tokens=("<|end_of_sentence|>",),
    ),
    Family(
        "Kimi",
        thought_starts=("◁think▷", r"<\|open\|>think<\|sep\|>"),
        thought_ends=("◁/think▷", r"<\|close\|>think<\|sep\|>"),
        calls=(
            CallForm(
                _CALL_BEGIN, rf"\s*+{_NAME}\s*+<\|tool_call_argument_begin\|>", "json_arguments"
            ),
            CallForm(
                r"<\|open\|>call\b",
                rf' tool="{_NAME}"[^<]*+<\|sep\|><\|open\|>json[^<]*+<\|sep\|>',
                "json_arguments",
            ),
            CallForm(
                r"<\|open\|>call\b",
                rf' tool="{_NAME}"[^<]*+<\|sep\|>',
                Tags(
                    rf'<\|open\|>argument key="{_KEY}" type="(?:(?P<string>string)|\w++)"<\|sep\|>',
                    r"<\|close\|>argument<\|sep\|>",
                    r"<\|close\|>call",
                ),
            ),
        ),
        end_tokens=("<|end_of_msg|>",),
    ),
    Family(
        "GLM",
        calls=(
            CallForm(
                _TOOL_CALL,
                rf"\s*+{_NAME}(?=\s*+<)",
                Tags(
                    rf"<arg_key>\s*+{_KEY}\s*+</arg_key>\s*+<arg_value>",
                    "</arg_value>",
                    "</tool_call>",
                ),
            ),
            CallForm(_TOOL_CALL, rf"\s*+{_NAME}(?=\s*+\{{)", "json_arguments"),
        ),
        box=r"<\|begin_of_box\|>",
        end_tokens=("<|user|>", "<|observation|>"),
    ),
    Family(
        "Gemma",
        thought_starts=(r"<\|channel>thought",),
        thought_ends=(r"<channel\|>",),
        calls=(CallForm(r"<\|tool_call>", rf"\s*+call:{_NAME}", "loose_arguments"),),
        end_tokens=("<end_of_turn>", "<turn|>", "<eos>", "<|tool_response>"),
    ),
    Family("Seed", thought_starts=("<seed:think>",), thought_ends=("</seed:think>",)),
    Family(
        "MiniMax",
        thought_starts=("<mm:think>",),
        thought_ends=("</mm:think>",),
        calls=(
            CallForm("<tool_calls>", _JSON, "json_calls"),
            _xml("invoke", "parameter"),
        ),
    ),
    Family(
        "Cohere",
        thought_starts=(r"<\|START_THINKING\|>",),
        thought_ends=(r"<\|END_THINKING\|>",),
        calls=(CallForm(r"<\|START_ACTION\|>", _JSON, "json_calls"),),
        end_tokens=("<|END_RESPONSE|>", "<|END_OF_TURN_TOKEN|>"),
    ),
    Family("MiniCPM", calls=(_IN_CDATA._replace(marker=r"<function(?=\s++name)"),)),
    Family("OLMo", calls=(CallForm(f"<function_calls>(?={_PYTHON})", _PYTHON, "python_calls"),)),
    Family("Granite, Phi", calls=(CallForm(r"<\|tool_call\|>", _JSON, "json_calls"),)),
    Family(
        "Others",
        thought_starts=(r"<(?i:thought|reasoning)>",),
        thought_ends=(r"</(?i:thought|reasoning)>",),
    ),
)


_THOUGHT_MARKERS = [
    (pattern, family, kind)
    for family in FAMILIES
    for kind, patterns in (
        ("start", family.thought_starts),
        ("end", family.thought_ends),
        ("answer", family.answer_starts),
    )
    for pattern in patterns
]
# Markers that start with a word slow the search through prose, and few replies have those words.
_MARKER_WORDS = ("analysis", "assistant", "final")
_OPENS_WITH_ANSWER = "|".join(filter(None, (family.opens_with_answer for family in FAMILIES)))
_END_TOKENS = tuple(token for family in FAMILIES for token in family.end_tokens)


@cache
def _marker_search(with_words: bool) -> tuple[re.Pattern[str], list[tuple[str, Family, str]]]:
    """One search for many markers, and their rows. An empty group after each tells which it met."""
    rows = [row for row in _THOUGHT_MARKERS if with_words or not row[0].startswith(_MARKER_WORDS)]
    return re.compile("|".join(f"{pattern}()" for pattern, _, _ in rows)), rows


def split_thinking(text: str) -> tuple[list[str], str]:
    """The thoughts, also one that lacks a marker, and the rest without its end tokens.

    Only a marker of the family that opened a thought can close it.
    """
    folded = plain(text)
    stop = _before_end_tokens(folded)
    thoughts: list[str] = []
    kept: list[str] = []
    start, answered = 0, bool(compiled(_OPENS_WITH_ANSWER).match(folded))
    thinker: Family | None = None
    markers, rows = _marker_search(any(word in folded for word in _MARKER_WORDS))
    for marker in markers.finditer(folded, 0, stop):
        _, family, kind = rows[(marker.lastindex or 0) - 1]
        if thinker and thinker is not family:
            continue
        (thoughts if thinker else kept).append(text[start : marker.start()])
        if (kind == "end" and not thinker) or (kind == "answer" and not answered):
            thoughts += kept
            kept.clear()
        elif kind == "answer":
            kept.append("\n")
        answered |= kind == "answer"
        start, thinker = marker.end(), family if kind == "start" else None
    (thoughts if thinker else kept).append(text[start:stop])
    return thoughts, "".join(kept)


def without_thinking(text: str) -> str:
    return split_thinking(text)[1]


def _before_end_tokens(text: str) -> int:
    stop, end = len(text), len(text.rstrip())
    while text.endswith(_END_TOKENS, 0, end):
        stop = end = end - next(len(t) for t in _END_TOKENS if text.endswith(t, 0, end))
        while end and text[end - 1].isspace():
            end -= 1
    return stop
