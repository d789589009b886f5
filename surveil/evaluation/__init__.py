"""Labelled sets, and scores on them."""
