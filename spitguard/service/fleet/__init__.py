"""Nodes that learn together over MQTT."""
