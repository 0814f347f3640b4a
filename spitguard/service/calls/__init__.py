"""Calls that pass through the service: their legs, their audio, and the scripts that run them."""
