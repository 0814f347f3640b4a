"""Scenarios, service settings and recipes, installed as `spitguard.configs`."""
