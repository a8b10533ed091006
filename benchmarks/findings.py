"""Prints the tables of docs/findings.md. Run it from the checkout: python -m benchmarks.findings

Each group of memories is a stored run of `horizon-1` with `exact`, so a second call only reads it.
"""

import argparse
import tempfile
from functools import cache, partial
from importlib.metadata import version

import phantom_gym

KINDS = ("plain", "moved", "corrected", "carried", "rule")


def built_in():
    modes = ("window:8", "summary:8000", "search:5", "search:20", "full")
    return {f"`{mode}`": mode for mode in modes}


def langchain():
    from examples.memories.langchain_summary import Summarised, Untrimmed

    memories = {}
    for trigger, keep in ((8_000, 20), (32_000, 20), (8_000, 2)):
        settings = {"trigger": ("tokens", trigger), "keep": ("messages", keep)}
        label = f"LangChain, trigger {trigger:,}, keep {keep}"
        memories[label] = partial(Summarised, **settings)
        memories[f"{label}, no trimming"] = partial(Untrimmed, **settings)
    return memories


def agents():
    from examples.memories.agents_session import Session

    return {
        "Agents SDK session": Session,
        "Agents SDK session, limit 50": partial(Session, limit=50),
    }


def mem0():
    import fastembed
    import spacy

    from examples.memories.mem0_store import MODEL, Store

    import mem0.memory.main  # isort: skip  # The example turns telemetry off first.

    spacy.load("en_core_web_sm")  # Without it, Mem0 would only warn, and search less well.

    class Bm25(fastembed.SparseTextEmbedding):
        """Its only download is a list of stop words, and spaCy has removed those already."""

        def __init__(self, model_name):
            super().__init__(model_name, specific_model_path=tempfile.gettempdir(), stopwords=set())

    Bm25("Qdrant/bm25")
    fastembed.SparseTextEmbedding = Bm25
    # Every setting stores the same lines, so each is embedded and lemmatised once.
    embed = cache(lambda text: next(iter(MODEL.embed(text))))
    mem0.memory.main.lemmatize_for_bm25 = cache(mem0.memory.main.lemmatize_for_bm25)

    def store(episode, hybrid, **settings):
        made = Store(episode, **settings)
        made.memory.embedding_model.embed = lambda text, action=None: embed(text).tolist()
        if not hybrid:  # As it answers after a plain `pip install mem0ai`.
            made.memory.vector_store.keyword_search = lambda **query: None
        return made

    return {
        "Mem0 store, top 20": partial(store, hybrid=False),
        "Mem0 store, hybrid, top 20": partial(store, hybrid=True),
        "Mem0 store, hybrid, top 200": partial(store, hybrid=True, top_k=200),
    }


GROUPS = {
    "built-in": (built_in, ["phantom-gym"]),
    "langchain": (langchain, ["langchain", "langchain-core"]),
    "agents": (agents, ["openai-agents"]),
    "mem0": (mem0, ["mem0ai", "fastembed", "qdrant-client", "spacy"]),
}


def print_table(header, rows):
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


def horizon_text(card):
    is_flat = not card["horizon"]["falls"] and card["recall"]["mean"] < 0.95
    return "none" if is_flat else card["horizon"]["text"].partition(" (")[0]


def misses(card):
    return sum(card["answers"].values()) - card["answers"]["right"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=GROUPS, help="a group; by default all")
    parser.add_argument("-n", type=int, default=5, help="the number of episodes")
    flags, cards = parser.parse_args(), []
    for name in flags.only or GROUPS:
        memories, packages = GROUPS[name]
        run = phantom_gym.horizon(
            memory=memories(), n=flags.n, run_id=f"findings-{name}-{flags.n}", concurrency=1
        )
        card = run.scorecard()
        if any(player["errors"] for player in card["players"]):
            raise SystemExit(f"Some episodes failed. See {run.folder}.")
        print(card["suite"], *(f"{package} {version(package)}" for package in packages), sep=", ")
        cards += card["players"]
    print_table(
        ["Memory", "Recall", "Horizon", "Context", "Tokens sent"],
        [
            [
                card["memory"],
                card["recall"]["text"],
                horizon_text(card),
                f"{card['context_tokens']:,}",
                f"{card['prompt_tokens'] / card['episodes'] / 1000:,.0f}k",
            ]
            for card in cards
        ],
    )
    print_table(
        ["Memory", *KINDS, "Stale misses"],
        [
            [
                card["memory"],
                *(f"{card['by_kind'][kind]['mean']:.2f}" for kind in KINDS),
                f"{card['answers']['stale']} of {misses(card)}",
            ]
            for card in cards
            if horizon_text(card) == "none"
        ],
    )


if __name__ == "__main__":
    main()
