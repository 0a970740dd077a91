"""The running service. Only this package knows all its parts."""
