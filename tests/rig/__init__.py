"""Real peers, started on loopback for tests and benchmarks."""
