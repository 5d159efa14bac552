"""The manual as its reader meets it: the pages, a shell to type their commands into, and sample clouds behind it."""
