"""Finds which records are one call."""
