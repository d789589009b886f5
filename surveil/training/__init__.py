"""Samples, augmentation, and one trainer a detector."""
