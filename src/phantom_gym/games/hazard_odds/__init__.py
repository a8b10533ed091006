"""Hazard Odds: say how likely five covered cells are to be hazards, where none is proven safe."""
