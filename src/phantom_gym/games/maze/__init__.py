"""Grid Maze: fetch the key and reach the goal, past fire and moving blockers."""
