"""Measurements beside a peer, on generated data. Run them with `python -m benchmarks [NAME...]`."""
