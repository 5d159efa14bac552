"""A local folder or a stack: its stores, configuration and secrets."""
