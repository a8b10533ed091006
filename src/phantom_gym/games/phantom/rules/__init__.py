"""The board, the moves, and what a player sees and is told."""
