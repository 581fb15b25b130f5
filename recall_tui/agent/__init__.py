"""The built-in agent: a short loop over the same store and the same `build_window` that the inspector uses."""
