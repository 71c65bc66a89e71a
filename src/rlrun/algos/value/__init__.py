"""Algorithms that act on learned action values."""
