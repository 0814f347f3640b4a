"""The service's own SIP side: call legs, tests and their audio."""
