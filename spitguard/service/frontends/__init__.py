"""The ways in which calls reach the service. Each only translates, to and from the `ScreeningService`."""
