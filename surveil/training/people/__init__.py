"""Trains the person detector: the proposal network and the refinement network."""
