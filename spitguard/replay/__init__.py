"""Captures and call records, played through the Gatekeeper."""
