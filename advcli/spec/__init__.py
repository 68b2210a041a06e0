"""The experiment's description: its schema and its strict loader."""
