"""Bounds that the command line and the config share."""

SMALLEST_MIN_SIZE = 8
MAX_WORKERS = 64
MAX_CAMERAS = 16
MAX_FRAME_INTERVAL_S = 15.0  # A camera that sends frames less often counts as offline between them.
