"""What follows from the signals that a player has seen."""
