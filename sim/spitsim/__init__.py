"""Simulated call traffic, baselines and experiments for spitguard."""
