"""Finds whole people, and then their faces."""
