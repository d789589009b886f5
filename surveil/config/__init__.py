"""Settings and shapes as typed data."""
