"""Scripted memory systems and stand-ins for models in Night Depot. They are programs."""

from random import Random

from phantom_gym.games.night_depot import exact

DEPOT = "night-depot"
SHORT = {"options": {"reports": 16}}


def clerk(messages, tools=()):
    """`exact`, as a reply function."""
    is_summary = "Do not play now." in messages[-1]["content"] or messages[0]["role"] != "system"
    return exact.summarise(messages) if is_summary else exact.reply(messages, tools)


class Everything:
    def __init__(self):
        self.messages = []

    def add(self, messages):
        self.messages += messages

    def context(self):
        return self.messages


class Digesting:
    """Has the model boil everything down after each turn."""

    def __init__(self, llm):
        self.llm, self.text = llm, ""

    def add(self, messages):
        self.text = self.llm(f"{self.text}\n{messages[0]['content']}")

    def context(self):
        return self.text


class Leaky:
    """A flawless summary every `every` turns, which then drops a share of its lines."""

    def __init__(self, share, seed=0, every=6):
        self.share, self.every, self.seed, self.parts = share, every, seed, []

    def add(self, messages):
        self.parts.append(messages[0]["content"])
        if len(self.parts) > self.every:
            rng = Random(f"{self.seed} {self.parts[-1]}")
            lines = exact.summarise([{"content": part} for part in self.parts[:-1]]).splitlines()
            kept = "\n".join(line for line in lines if rng.random() >= self.share)
            self.parts = [kept, self.parts[-1]]

    def context(self):
        return "\n".join(self.parts)
