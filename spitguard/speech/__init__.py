"""Voice activity, transcription and fingerprints, with no sockets. Some modules need the `speech` extra."""
