"""Mem0's storage and search as a memory system, with a small embedding model on this machine.

pip install mem0ai fastembed
phantom-gym horizon --memory examples.memories.mem0_store:Store

Each line is stored word for word, which `exact` can read. To test Mem0's extraction too, give it
an "llm", add the messages whole with `infer=True`, and play with a model.
"""

import os

os.environ.setdefault("MEM0_TELEMETRY", "False")  # Mem0 reads it as it is imported.

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from mem0 import Memory

EMBEDDER, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384
TextEmbedding.add_custom_model(
    EMBEDDER, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=EMBEDDER), dim=DIMENSIONS
)
MODEL = TextEmbedding(EMBEDDER, threads=1)
CONFIG = {
    "embedder": {"provider": "fastembed", "config": {"model": EMBEDDER}},
    "vector_store": {
        "provider": "qdrant",
        "config": {"path": ":memory:", "embedding_model_dims": DIMENSIONS},
    },
    "history_db_path": ":memory:",
    # Mem0 always makes a model client. With `infer=False` it never calls it.
    "llm": {
        "provider": "openai",
        "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9/v1"},
    },
}


class Store:
    """`settings`, such as `top_k`, go to Mem0's search."""

    def __init__(self, episode, **settings):
        self.memory, self.user, self.settings = Memory.from_config(CONFIG), episode, settings
        # Episodes run side by side, and Mem0's own copy would take every core for each.
        self.memory.embedding_model.dense_model = MODEL

    def add(self, messages):
        lines = [
            {"role": message["role"], "content": line}
            for message in messages
            for line in message["content"].splitlines()
            if line.strip()
        ]
        self.memory.add(lines, user_id=self.user, infer=False)

    def search(self, query):
        found = self.memory.search(query, filters={"user_id": self.user}, **self.settings)
        return [result["memory"] for result in found["results"]]

    def close(self):
        self.memory.close()
