"""Concentration: turn tiles over one at a time, and remember where the pairs lie."""
