"""Fading Signals: clear a Phantom Grid board whose signals show only once."""
