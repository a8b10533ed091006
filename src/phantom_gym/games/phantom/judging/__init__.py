"""How well a game was played: the reference player, the verdicts and the rewards."""
