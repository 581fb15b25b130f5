"""Measuring, on the user's own model, whether offloading helps."""
