"""The Session screen: turns, the window at each, and the prompt."""
