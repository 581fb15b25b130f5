"""Beliefs that outlast sessions, and their retrieval."""
