"""LangChain's summarising middleware as a memory system. The run's model writes the summaries.

pip install langchain
phantom-gym horizon --memory examples.memories.langchain_summary:Summarised
"""

from collections.abc import Callable

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import convert_to_messages, convert_to_openai_messages
from langgraph.graph.message import add_messages


class RunsModel(SimpleChatModel):
    """Gives LangChain the run's model, so that its requests are counted and stored."""

    llm: Callable

    @property
    def _llm_type(self):
        return "phantom-gym"

    def _call(self, messages, stop=None, run_manager=None, **keywords):
        return self.llm(convert_to_openai_messages(messages))


class Summarised:
    """Past 8,000 tokens, it summarises all but two messages. `settings` go to the middleware."""

    def __init__(self, llm, **settings):
        settings = {"trigger": ("tokens", 8000), "keep": ("messages", 2)} | settings
        self.middleware = SummarizationMiddleware(RunsModel(llm=llm), **settings)
        self.history = []

    def add(self, messages):
        self.history += convert_to_messages(messages)
        if update := self.middleware.before_model({"messages": self.history}, None):
            self.history = add_messages(self.history, update["messages"])

    def context(self):
        return convert_to_openai_messages(self.history)


class Untrimmed(Summarised):
    """The summariser sees all that its summary replaces, and not only the last 4,000 tokens."""

    def __init__(self, llm, **settings):
        super().__init__(llm, trim_tokens_to_summarize=None, **settings)
