"""The worker processes, and how pictures reach them."""
