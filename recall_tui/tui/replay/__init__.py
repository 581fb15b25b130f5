"""The Replay screen and its sweep: a session under another policy."""
