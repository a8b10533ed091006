"""Shifting Pairs: see every picture once, and follow the pairs while tiles swap places."""
