"""The providers' protocols: one module for each."""
