from functools import lru_cache

import phantom_gym

NAME = "night-depot"


@lru_cache(maxsize=8)
def told(seed, reports=128, load=60):
    """The text of each report, and the orders of a game in which none was answered."""
    episode, texts = phantom_gym.make(NAME, seed, reports=reports, load=load), []
    while not episode.done:
        texts.append(episode.view().text)
        make_move(episode, episode.game.pass_move(episode.view()))
    return texts, episode.game.orders(episode.state)


def make_move(episode, action):
    return episode.act(action.tool, **action.arguments)


def at_orders(seed=0, count=None, **options):
    """An episode at its first report with orders, or with `count` of them."""
    episode = phantom_gym.make(NAME, seed, **{"reports": 32, **options})
    while not (orders := episode.view().orders) or count not in (None, len(orders)):
        make_move(episode, episode.game.pass_move(episode.view()))
        assert not episode.done
    return episode


def user(*texts):
    return [{"role": "user", "content": text} for text in texts]
