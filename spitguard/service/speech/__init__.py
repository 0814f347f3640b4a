"""The speech worker, and how the service reaches it."""
