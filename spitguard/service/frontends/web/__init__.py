"""The console, the HTTP API and metrics."""
