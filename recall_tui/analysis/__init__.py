"""What can be learned from a session without changing it."""
