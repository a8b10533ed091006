"""An agent of the OpenAI Agents SDK whose only memory is a notes file, which it keeps by tools.

pip install openai-agents
python examples/memories/notes_agent.py MODEL

It needs a model. OPENAI_API_KEY and OPENAI_BASE_URL say where that is served.
"""

import argparse
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

import phantom_gym

HABIT = (
    "You forget everything between turns but your notes file. In each turn, read it, bring it up "
    "to date, and then write your move as your last message."
)


def notes_tools(path):
    @function_tool
    def read_notes() -> str:
        """Returns your notes."""
        return path.read_text("utf-8")

    @function_tool
    def write_notes(text: str) -> str:
        """Replaces all your notes with this text."""
        path.write_text(text, "utf-8")
        return "Saved."

    return [read_notes, write_notes]


def notes_agent(model, folder):
    class NotesAgent:
        def __init__(self, episode):
            path = folder / f"{episode}.md"
            path.touch()
            chat = OpenAIChatCompletionsModel(model, AsyncOpenAI())
            self.agent = Agent("Clerk", model=chat, tools=notes_tools(path))

        async def reply(self, messages, tools):
            if messages[0]["role"] == "system":  # The rules come once, with the first turn.
                rules, *messages = messages
                self.agent.instructions = f"{rules['content']}\n\n{HABIT}"
            result = await Runner.run(self.agent, messages)
            spent = result.context_wrapper.usage
            usage = {"prompt_tokens": spent.input_tokens, "completion_tokens": spent.output_tokens}
            return {"choices": [{"message": {"content": result.final_output}}], "usage": usage}

    return NotesAgent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("-n", type=int, default=5, help="the number of episodes")
    parser.add_argument("--reports", type=int, help="fewer than 128 make a cheap trial")
    flags = parser.parse_args()
    set_tracing_disabled(True)  # The SDK would upload each turn.
    folder = Path("outputs/notes")
    folder.mkdir(parents=True, exist_ok=True)
    run = phantom_gym.horizon(
        notes_agent(flags.model, folder),
        "own",
        flags.n,
        options={"reports": flags.reports} if flags.reports else {},
        tool_calls="text",  # The model's native calls are for its notes.
    )
    print((run.folder / "scorecard.md").read_text("utf-8"))
