"""Shows results. It only ever reads."""
