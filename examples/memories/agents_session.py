"""A session of the OpenAI Agents SDK as a memory system. Any other session fits in its place.

pip install openai-agents
phantom-gym horizon --memory examples.memories.agents_session:Session
"""

from agents import SessionSettings, SQLiteSession


class Session:
    """Gives back the last `limit` items, or by default all of them."""

    def __init__(self, episode, limit=None):
        self.session = SQLiteSession(episode, session_settings=SessionSettings(limit=limit))

    async def add(self, messages):
        await self.session.add_items(messages)

    async def context(self):
        return await self.session.get_items()

    def close(self):
        self.session.close()
