"""Offloading and briefings for other agents."""
