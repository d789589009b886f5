"""Writes the index, and removes from it."""
