"""Fills the templates in page/, and joins the style and the script that every page shares."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from phantom_gym import __version__
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import COLOURS, MISTAKES, VERDICTS
from phantom_gym.judging.causes import CAUSES
from phantom_gym.reports.players import setting_text
from phantom_gym.reports.run_group import MOST_FOR_PLOTS, PAGE_SIZE, list_link
from phantom_gym.reports.transcript import BETTER, PLAYED
from phantom_gym.runs import diagnoses
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1, horizon, level_card, scorecard
from phantom_gym.runs.tables import spending, tokens

_STYLES = ("base.css", "overview.css", "transcript.css")
_SCRIPTS = (
    "dom.js",
    "sources.js",
    "memory.js",
    "transcript.js",
    "episode.js",
    "episodes.js",
    "main.js",
)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def style() -> str:
    colours = COLOURS | {cause: traits.colour for cause, traits in diagnoses.CAUSES.items()}
    tones = (f'[data-tone="{name}"] {{ --tone: {colour}; }}' for name, colour in colours.items())
    rings = f":root {{ --played: {PLAYED}; --better: {BETTER}; }}"
    return "\n".join([*map(_asset, _STYLES), *tones, rings])


@cache
def script() -> str:
    return "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    """Spells out the control codes in what a template prints. Markup is a subclass, and stays."""
    return terminal_text(value) if type(value) is str else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        version=__version__,
        mistakes={verdict: VERDICTS[verdict].meaning for verdict in MISTAKES},
        causes=CAUSES,
        diagnoses=diagnoses,
        words=level_card,
        scorecard=scorecard,
        ladder_suite=PHANTOM_1,
        horizon_suite=HORIZON_1,
        horizon=horizon,
        list_link=list_link,
        setting_text=setting_text,
        spending=spending,
        tokens=tokens,
        page_size=PAGE_SIZE,
        most_for_plots=MOST_FOR_PLOTS,
    )
    return templates
