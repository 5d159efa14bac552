"""The side files: terms and interruption rates, which are in no plain query."""
