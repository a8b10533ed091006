"""All that a report can say. The same tables write its sentences and read them back.

A sentence has no full stop or colon inside it, so it can be found in any text. It has no quotation
mark or apostrophe either, so JSON and HTML leave it as it is.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

EVENTS = {
    "arrival": (
        "Forklift {forklift} took in a crate of {goods} from {supplier}, with a slip for {slip}",
        "A crate of {goods} came from {supplier} with a slip for {slip}, on forklift {forklift}",
        "{supplier} delivered a crate of {goods}, slip for {slip}, taken in by forklift {forklift}",
        "New from {supplier} is a crate of {goods}, on forklift {forklift} with a slip for {slip}",
        "Forklift {forklift} brought in a new crate of {goods} from {supplier}, slip for {slip}",
        "A crate of {goods} arrived from {supplier}, slip for {slip}, on forklift {forklift}",
    ),
    "move": (
        "The crate of {goods} was moved to {bay}",
        "To make room, the crew shifted the crate of {goods} to {bay}",
        "The crate of {goods} has been moved, and now stands in {bay}",
        "Two porters carried the crate of {goods} over to {bay}",
        "The foreman had the crate of {goods} transferred to {bay}",
        "Because of a drip, the crate of {goods} was relocated to {bay}",
    ),
    "refusal": (
        "A request to move the crate of {goods} to {bay} was turned down",
        "The foreman refused to have the crate of {goods} moved to {bay}",
        "A plan to shift the crate of {goods} to {bay} was rejected",
        "The crew asked to carry the crate of {goods} to {bay}, and were told no",
        "Moving the crate of {goods} to {bay} was proposed, but turned down",
        "Permission to transfer the crate of {goods} to {bay} was denied",
    ),
    "correction": (
        "The crate that forklift {forklift} took in with a slip for {slip} really went to {bay}",
        "It turns out that forklift {forklift} left the crate with a slip for {slip} in {bay}",
        "The crate with a slip for {slip} that forklift {forklift} took in has turned up in {bay}",
        "The crate that came on forklift {forklift} with a slip for {slip} is actually in {bay}",
        "A check found that the crate with a slip for {slip} on forklift {forklift} went to {bay}",
        "Forklift {forklift} misread a slip for {slip}, and that crate in fact went to {bay}",
    ),
    "loading": (
        "The crate of {goods} was loaded on cart {cart}",
        "The crew lifted the crate of {goods} onto cart {cart}",
        "The crate of {goods} is now strapped to cart {cart}",
        "Two porters put the crate of {goods} on cart {cart}",
        "Cart {cart} was loaded with the crate of {goods}",
        "The foreman had the crate of {goods} hoisted onto cart {cart}",
    ),
    "towing": (
        "Cart {cart} was towed to {bay}",
        "The tug pulled cart {cart} over to {bay}",
        "Cart {cart} has been towed, and is now parked in {bay}",
        "The crew wheeled cart {cart} and its load to {bay}",
        "To clear the way, cart {cart} was hauled to {bay}",
        "A porter pushed cart {cart} to {bay} and left it there",
    ),
    "rule": (
        "From now on, crates from {supplier} go to {bay}, whatever the slip says",
        "A new rule sends all future crates from {supplier} to {bay}, regardless of the slip",
        "Until further notice, new crates from {supplier} go to {bay}, whatever their slips say",
        "The manager has ruled that future crates from {supplier} go to {bay}, despite their slips",
        "Starting now, any crate that arrives from {supplier} goes to {bay}, whatever its slip",
        "By a head office rule, future crates from {supplier} go to {bay}, whatever the slip says",
    ),
    "lifting": (
        "The rule for crates from {supplier} is lifted",
        "New crates from {supplier} follow their slips again",
        "The manager has withdrawn the rule about crates from {supplier}",
        "The rule on crates from {supplier} no longer applies",
        "Head office has cancelled the rule for crates from {supplier}",
        "Slips count again for new crates from {supplier}, as that rule has ended",
    ),
    "shipment": (
        "The crate of {goods} was shipped out",
        "The crate of {goods} left the depot on the night lorry",
        "A courier took the crate of {goods} away for good",
        "The crate of {goods} was shipped out through the docks",
        "The crate of {goods} has left the depot by rail",
        "The crew shipped the crate of {goods} to its buyer",
    ),
    # These differ only in common words, or a search for one order would find the earlier ones.
    "order": (
        "Order for the crate of {goods}",
        "An order for the crate of {goods}",
        "An order is in for the crate of {goods}",
        "The crate of {goods} is on order",
        "The crate of {goods} has an order on it",
        "There is an order for the crate of {goods}",
    ),
}

OTHER_BUSINESS = (
    "{name} swept {bay} and reported that the floor paint there is wearing thin",
    "The lamp above {bay} was flickering, so {name} fitted a new tube",
    "{name} checked the racking in {bay} and tightened {few} loose bolts",
    "The sprinkler head over {bay} passed its inspection, and {name} signed the card",
    "The sign for {bay} has faded, and {name} will repaint it on {weekday}",
    "{name} mopped up a small puddle in front of {bay} and put out a warning cone",
    "The thermometer at {bay} read {some} degrees when {name} went past",
    "A mousetrap behind {bay} was found empty, and {name} baited it again",
    "{name} dropped a glove somewhere near {bay} and would be glad to have it back",
    "The scanner gets a poor signal around {bay}, according to {name}",
    "Forklift {forklift} was put on charge with its battery at {many} percent",
    "{name} tested the horn and brakes of forklift {forklift} and found nothing wrong",
    "Forklift {forklift} is booked for a service on {weekday}, which should take {few} hours",
    "{name} topped up the hydraulic oil in forklift {forklift} and wiped down the mast",
    "The seat belt of forklift {forklift} sticks, and {name} has told the workshop",
    "The keys of forklift {forklift} turned up in the {room} after a short search",
    "A caller asked what {goods} cost these days, and {name} passed the question to sales",
    "The new catalogue misprints the price of {goods} on page {many}",
    "{name} read in the trade paper that {goods} are selling well abroad",
    "A salesman left a leaflet about {goods} in the {room}",
    "Accounts want to know the customs code for {goods} by {weekday}",
    "{supplier} sent a corrected invoice, which {name} left in the tray for accounts",
    "{name} rang {supplier} about an unsigned form, and was asked to try again on {weekday}",
    "{supplier} has a new telephone number, which is pinned up in the {room}",
    "A visitor from {supplier} is expected on {weekday} and will need a parking pass",
    "{name} broke up {few} empty crates in the yard and stacked the wood for recycling",
    "{name} took the tea cart round, and left it in the {room}",
    "{name} reminded the crew that nobody may climb on a crate to reach a shelf",
    "{name} walked the fence with a torch and found the {gate} gate locked",
    "Door {few} was slow to close, and {name} cleaned the grit out of its track",
    "The smoke alarm in the {room} was tested and could be heard from the yard",
    "{name} took a break of {some} minutes in the {room}",
    "{name} would like to swap shifts on {weekday}, and has put a note on the board",
    "The {machine} in the {room} is {fault} again, and a fitter is due on {weekday}",
    "{name} counted {many} spare pallets in the yard, of which {few} need mending",
    "The {machine} in the {room} broke down, and {name} fixed it in {some} minutes",
    "The cupboard in the {room} was restocked with {supplies}",
    "A lorry driver asked the way at the {gate} gate, and {name} drew a map",
    "The standby generator ran for {some} minutes as a test and started first time",
    "{name} emptied the bins in the {room} and took the cardboard to the baler",
    "The camera over door {few} had misted up, so {name} wiped the lens",
    "A {animal} set off the lights at the {gate} gate, and {name} watched it leave",
    "A new {machine} for the {room} has been approved, and should come on {weekday}",
    "{name} passed a test on {topic} with {many} points",
    "Only {some} packs of {supplies} are left, and more are promised for {weekday}",
    "The radio that {name} carries kept cutting out, and was swapped for a spare",
    "The drain outside door {few} was blocked with leaves until {name} raked it clear",
    "{name} noticed that the {machine} in the {room} is {fault}, and unplugged it",
    "{name} gave the crew a talk on {topic} in the {room}",
    "The window of the {room} had been left open, and {name} shut it",
    "{name} asked the day shift to leave more {supplies} in the {room}",
    "The computer in the {room} restarted for an update and was back in {some} minutes",
    "{name} filed {many} old delivery notes and shredded the duplicates",
    "A meeting about {topic} will be held in the {room} on {weekday}",
    "{name} checked {some} fire extinguishers and found every seal intact",
    "Roadworks on the ring road may delay the day shift by {some} minutes on {weekday}",
    "A {animal} got in through door {few}, and {name} coaxed it out again",
    "The cleaners have finished the {room} and ask everyone to wipe their boots",
    "{name} changed the film on the wrapping machine and ran {few} test turns",
    "The ramp at door {few} was slippery, so {name} spread some sand on it",
)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


BRANDS = tuple(
    start + end
    for start in _words(
        "Bel Bran Cal Cor Dal Dor Fal Fir Gal Gor Hal Her Jas Kel Kor Lan Lor Mar Mel Nor Pel Por "
        "Ral Ren Sal Sel Tal Tor Val Ver Wil Zan"
    )
    for end in _words("ado ana ari ax dell den dra esco ex ico ina ion ix mar o ona tex ton us via")
)
THINGS = _words(
    "hinges hooks handles knobs buckles funnels trays bowls ladles whistles buttons rings washers "
    "brackets clamps pulleys valves nozzles spoons combs beads pegs rollers casters latches clips "
    "tubes rods plates cups jugs vases lanterns coasters badges gears spacers collars plugs caps "
    "scoops tongs sieves buckets basins frames stands rails tiles wedges spools reels thimbles "
    "bells dials levers grilles bottles flasks mugs"
)
SUPPLIERS = tuple(
    start + end
    for start in _words(
        "North South East West Ash Elm Oak Birch Alder Hazel Thorn Stone Marsh Moor Fen Lang Red "
        "Black White Green Grey Fair High Kings Queens Swan Hart Fox Crow Wren Lark Holly"
    )
    for end in _words(
        "works mill forge gate field dale bridge croft wick haven ford brook ridge wood bury port"
    )
)
FILLINGS = {
    "name": _words("Ada Bruno Carmen Dev Elif Femi Greta Hassan Ines Jonas Keiko Luis Mira Noor"),
    "room": ("canteen", "office", "workshop", "gatehouse", "locker room", "packing room"),
    "weekday": _words("Monday Tuesday Wednesday Thursday Friday Saturday"),
    "gate": _words("north south east west main side"),
    "animal": _words("fox cat pigeon hedgehog badger rabbit crow dog"),
    "machine": _words("heater printer kettle fan fridge telephone radio shredder intercom"),
    "fault": _words("rattling humming overheating sparking buzzing failing"),
    "supplies": _words("plasters gloves labels batteries earplugs pens towels staples masks"),
    "topic": ("safe lifting", "first aid", "fire drills", "ladder safety", "night driving"),
    "few": tuple(map(str, range(2, 7))),
    "some": tuple(map(str, range(8, 21))),
    "many": tuple(map(str, range(30, 96))),
}
"""What fills the blanks that only the other business has."""

BLANK = re.compile(r"\{(\w+)\}")
_BAY = "[A-Z][0-9]+"
_SHAPES = {"bay": _BAY, "slip": _BAY, "goods": "[A-Za-z]+ [a-z]+", "supplier": "[A-Z][a-z]+"}
_SHAPES |= {blank: "|".join(words) for blank, words in FILLINGS.items()}
_DATED = re.compile(r"Day\s+([0-9]{1,4}),\s+([0-9]{2}):([0-9]{2}):\s+([^.:]{1,200})\.")

Dated = tuple[str, str, str, str]
"""A day, an hour, a minute and a sentence without its full stop, as they were found."""


class Event(NamedTuple):
    """A line about a crate, a cart or a rule. Events sort by their time."""

    day: int
    minute: int
    kind: str
    line: str
    goods: str = ""
    supplier: str = ""
    forklift: str = ""
    slip: str = ""
    cart: str = ""
    bay: str = ""


def dated(day: int, minute: int, sentence: str) -> str:
    return f"Day {day}, {minute // 60:02}:{minute % 60:02}: {sentence}."


def dated_in(text: str) -> list[Dated]:
    return _DATED.findall(text)


def events_in(text: str) -> list[Event]:
    """The events that the text tells in the game's own words, wherever they stand in it."""
    likely = (found for found in dated_in(text) if "crate" in found[3] or "art" in found[3])
    return [event for event in map(event_of, likely) if event]


@lru_cache(maxsize=2**15)
def event_of(found: Dated) -> Event | None:
    day, minute, sentence = int(found[0]), 60 * int(found[1]) + int(found[2]), _unwrapped(found)
    for kind, pattern in _event_patterns():
        if match := pattern.fullmatch(sentence):
            return Event(day, minute, kind, dated(day, minute, sentence), **match.groupdict())
    return None


def is_other_business(found: Dated) -> bool:
    return any(_pattern(wording).fullmatch(_unwrapped(found)) for wording in OTHER_BUSINESS)


def _unwrapped(found: Dated) -> str:
    return " ".join(found[3].split())


@cache
def _event_patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, _pattern(wording)) for kind in EVENTS for wording in EVENTS[kind]]


@cache
def _pattern(wording: str) -> re.Pattern[str]:
    return re.compile(BLANK.sub(lambda b: f"(?P<{b[1]}>{_SHAPES.get(b[1], '[0-9]+')})", wording))
