"""A made-up support product, traced with the real OpenTelemetry SDK."""
