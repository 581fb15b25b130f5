"""A session in the store: recording it, reading it, and forking, exporting and deleting it."""
