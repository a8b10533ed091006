"""A scripted stand-in that writes every kind of reply. It needs only the first release's API."""

import json
from random import Random

MODES = ("full", "window:2", "notepad:12", "perfect")
GAMES = ("flash_fade_minefield_7x7", "frozen-lake", "concentration")


def chatter(scenario, seed=0):
    """A reply function, and the list that collects the messages which it is sent."""
    rng, asked = Random(f"{scenario}/{seed}"), []

    def reply(messages, tools):
        asked.append(json.loads(json.dumps(messages)))
        notes = rng.choice(["", "short", "two\n\nparagraphs, which are far too long"])
        cell = {"row": rng.randrange(4), "col": rng.randrange(9), "notes": notes}
        if len(asked) % 4 == 2:
            return rng.choice(["Let me think.", '{"tool": ', ""])
        if scenario == "frozen-lake":
            return f"<notes>{notes}</notes>\n>>> MOVE: {rng.choice(['UP', 'LEFT'])}"
        if scenario == "concentration":
            return json.dumps(cell)
        calls = [("flag_cell", cell), ("no\nsuch", {}), ("get_status", {})][: rng.randrange(1, 4)]
        if not tools:
            return json.dumps([{"tool": name, "arguments": given} for name, given in calls])
        functions = [{"name": name, "arguments": json.dumps(given)} for name, given in calls]
        functions.insert(1, {"name": "flag_cell", "arguments": "{broken"})
        made = [{"id": f"c{i}", "type": "function", "function": f} for i, f in enumerate(functions)]
        return {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": made}

    return reply, asked


def conversations(evaluate, out):
    """For each game, mode and form of call: the record, and each turn's messages."""
    for scenario in GAMES:
        for memory in MODES:
            for form in ("native", "text") if scenario == GAMES[0] else ("native",):
                reply, asked = chatter(scenario)
                settings = {"memory": memory, "tool_calls": form, "options": {"max_steps": 7}}
                run = evaluate(reply, scenario, system_prompt="Be\n\nbrief.", out=out, **settings)
                yield {"record": next(run.episodes()), "asked": asked}
