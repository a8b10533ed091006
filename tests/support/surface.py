"""Lists what programs can rely on. Run it as a script under a release to print that release's list.

Each public thing has *claims*, such as "seed=0". A later release may add claims, and must keep
every one. Claims that begin with "needs" are demands on the caller, and go the other way.
"""

import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import typer

import phantom_gym
from phantom_gym.cli import build_app
from phantom_gym.server.asgi import app

MODULES = (
    "phantom_gym",
    "phantom_gym.authoring",
    "phantom_gym.adapters.gymnasium",
    "phantom_gym.adapters.inspect",
    "phantom_gym.adapters.trl",
    "phantom_gym.adapters.verifiers",
    "visual_memory",
)
VERIFIERS_MODULES = (
    *("ascii_grid_maze", "concentration", "frozen_lake", "phantom_grid"),
    *("dark_lake", "fading_signals", "hazard_odds", "phantom_positions", "shifting_pairs"),
)
DOCUMENTED_BY_PATH = (
    "phantom_gym.adapters.verl:compute_score",
    "phantom_gym.cli:main",
    "visual_memory.rewards.base:OpenEnvRewardCalculator",
    "visual_memory.rewards.base:RewardCalculator",
    "visual_memory.rewards.checks:VisualMemoryChecker",
    "visual_memory.rewards.transforms:VisualMemoryStepTransform",
)

DOCUMENTED_MEMBERS = {
    "phantom_gym.Episode": {
        *("act", "board", "briefing", "done", "fork", "outcome", "steps", "stop", "tools", "view")
    },
    "phantom_gym.Dialogue": {
        *("credits", "done", "fork", "from_record", "messages", "outcome", "record", "reply"),
        *("stop", "tools", "turns"),
    },
    "Run": {"episodes", "scorecard", "summary"},
}
"""These classes also have members that only the project's own code uses."""


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith(("phantom_gym", "visual_memory"))


def _is_plain(value):
    return isinstance(value, str | int | float | None)


def _parameters(function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield "*" if each.kind is each.VAR_POSITIONAL else "**"
            continue
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{each.name} at {place}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield each.name
        if each.default is each.empty:
            yield f"needs {each.name}"
        elif _is_plain(each.default):
            yield f"{each.name}={each.default!r}"


def _python(name, thing):
    if not inspect.isclass(thing):
        yield name, list(_parameters(thing)) if callable(thing) else []
        return
    own = [base for base in thing.__mro__ if _is_ours(base)]
    makers = [vars(base).get(maker) for base in own for maker in ("__init__", "__new__")]
    abstract = [f"needs {method}" for method in sorted(getattr(thing, "__abstractmethods__", ()))]
    yield name, [*(_parameters(thing) if any(makers) else ()), *abstract]
    members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
    members &= DOCUMENTED_MEMBERS.get(name, members)
    for key in sorted(key for key in members if not key.startswith(("_", "model_"))):
        member = getattr(thing, key, None)
        yield f"{name}.{key}", list(_parameters(member)) if inspect.isfunction(member) else []


def _library():
    for path in MODULES:
        module = importlib.import_module(path)
        for name in module.__all__:
            yield from _python(f"{path}.{name}", getattr(module, name))
    run = phantom_gym.load_run(Path(__file__).parents[1] / "cases/format_1/run")
    summary = run.summary()[0]
    for name, value in (("Run", run), ("Summary", summary), ("Estimate", summary.score)):
        _, *members = _python(name, type(value))  # Programs get these, and never make them.
        yield from members
    for path, name in (entry.split(":") for entry in DOCUMENTED_BY_PATH):
        try:
            yield f"{path}.{name}", list(_parameters(getattr(importlib.import_module(path), name)))
        except (ImportError, AttributeError):
            continue  # The comparison reports it, if the release had it.
    for name in VERIFIERS_MODULES:
        if Path(phantom_gym.__file__).parent.with_name(name).is_dir():
            yield name, importlib.import_module(name).__all__


def _commands():
    for name, command in typer.main.get_command(build_app()).commands.items():
        claims = []
        for place, each in enumerate(command.params):
            spellings = [*each.opts, *each.secondary_opts]
            if not spellings[0].startswith("-"):
                spellings = [f"argument {place}"]
            claims += spellings
            claims += [f"needs {spellings[0]}"] if each.required else []
            if each.default not in (None, "{}") and _is_plain(each.default):
                claims.append(f"{spellings[0]}={each.default!r}")
        yield f"phantom-gym {name}", claims


def _routes():
    for route in app.routes:
        if getattr(route, "path", None):
            for method in sorted(getattr(route, "methods", None) or ["ANY"]):
                yield f"{method} {route.path}", []


def _scenarios():
    for name in phantom_gym.scenarios():
        episode = phantom_gym.make(name)
        options = dataclasses.asdict(episode.game.options)
        yield f"{name}: options", [f"{key}={json.dumps(value)}" for key, value in options.items()]
        for tool in episode.game.tools:
            needed = [f"needs {each.name}" for each in tool.params if each.required]
            yield f"{name}: tool {tool.name}", [each.name for each in tool.params] + needed
        episode.stop("forfeit")
        yield f"{name}: metrics", sorted(episode.outcome().metrics)


def surface():
    return dict([*_library(), *_commands(), *_routes(), *_scenarios()])


def breaks(released, today):
    """Each way in which a program that was written against a release could now fail.

    Where the claims are None, only the name has to stay.
    """
    for name, claims in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif claims is not None:
            now = today[name]
            yield from (f"{name} lost {c}" for c in claims if c not in now and c[:6] != "needs ")
            yield from (f"{name} now {c}" for c in now if c not in claims and c[:6] == "needs ")


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(claims)}" for name, claims in surface().items())
    print("{", ",\n".join(lines), "}", sep="\n")
