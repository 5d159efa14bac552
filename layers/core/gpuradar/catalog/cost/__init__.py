"""What a job would cost: its options gathered from a catalog, and what is not known about them."""
