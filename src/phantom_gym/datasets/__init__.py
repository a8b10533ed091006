"""Boards and demonstrations for training."""
