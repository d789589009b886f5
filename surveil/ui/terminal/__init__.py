"""The dashboard, and what a scan prints."""
