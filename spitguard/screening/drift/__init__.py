"""Noticing that the traffic has changed."""
