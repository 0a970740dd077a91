"""Finds what a total does not show: why spend moved, and where money is wasted."""
