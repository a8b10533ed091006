"""Checks on games: that they keep the contract, and that no reward can be farmed."""
