"""Talking to the built-in agent: the prompt, its commands, and the transcript."""
