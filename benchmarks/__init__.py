"""Timings of each interface beside its peer: python -m benchmarks."""
