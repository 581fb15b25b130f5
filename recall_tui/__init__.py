"""A local-first debugger for an agent's context window."""

__version__ = "0.1.0"
