"""What a tool call does, read from its arguments, whichever client made it."""
