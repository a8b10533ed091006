"""Stored runs: writing them, reading them, and their statistics."""
