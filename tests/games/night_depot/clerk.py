"""A reader written from the briefing. It goes by the words, and imports nothing of the game."""

import re

BAY = r"\b[A-Z]\d+\b"
GOODS = r"crate of (.+?)(?= (?:was|has|is|to|from|came|arrived|on|onto|over|moved|left|away)\b"
GOODS += r"| (?:transferred|hoisted)\b|[,.])"


def first(pattern, line):
    found = re.search(pattern, line)
    return found and found[found.lastindex or 0]


class Clerk:
    def __init__(self):
        self.bay, self.slips, self.carts, self.rules = {}, {}, {}, {}

    def read(self, text):
        """Takes in a report, and returns the answers to its orders."""
        answers = []
        for line in text.splitlines():
            sentence = line.partition(": ")[2]
            goods = first(GOODS, sentence)
            if goods and re.search(r"\b[Oo]rder", sentence):
                answers.append(self.bay.pop(goods, None))
            elif goods:
                self.note_named(goods, sentence)
            else:
                self.note_unnamed(sentence)
        return answers

    def note_named(self, goods, sentence):
        bay, cart = first(BAY, sentence), first(r"[Cc]art (\d+)", sentence)
        if "slip" in sentence:
            supplier = first(r"from ([A-Z]\w+)", sentence) or sentence.split()[0]
            self.bay[goods] = self.rules.get(supplier, bay)
            self.slips[first(r"[Ff]orklift (\d+)", sentence), bay] = goods
        elif cart:
            self.carts[cart] = goods
        elif not bay:
            self.bay.pop(goods, None)
        elif not re.search("turned down|refused|rejected|told no|denied", sentence):
            self.bay[goods] = bay

    def note_unnamed(self, sentence):
        bays = re.findall(BAY, sentence)
        if supplier := first(r"crates? (?:that arrives )?from ([A-Z]\w+)", sentence):
            if bays:
                self.rules[supplier] = bays[0]
            else:
                self.rules.pop(supplier, None)
        elif slip := first(rf"slip for ({BAY})", sentence):
            goods = self.slips.get((first(r"[Ff]orklift (\d+)", sentence), slip))
            self.bay[goods] = next(bay for bay in bays if bay != slip)
        elif cart := first(r"[Cc]art (\d+)", sentence):
            self.bay[self.carts.get(cart)] = bays[0]
