"""The ways to buy a machine, and what a job costs under each. Only the standard library is imported."""
