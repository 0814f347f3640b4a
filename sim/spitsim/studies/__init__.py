"""Experiments on simulated calls. Each module's `study` gives tables."""
