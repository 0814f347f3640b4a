"""The state directory: calls, lists and what was learned, in SQLite."""
