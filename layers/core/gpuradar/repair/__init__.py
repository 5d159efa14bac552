"""Checks a whole store, and mends what the steps do not mend by themselves."""
