"""Phantom Grid: find hidden hazards from the signals around them."""
