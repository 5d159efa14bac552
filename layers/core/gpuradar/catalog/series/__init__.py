"""The series: an index of each accelerator offer's changes. It is made from the versions, and readers do without it."""
