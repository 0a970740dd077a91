"""OTLP's encodings."""


class MalformedRequest(ValueError):
    """A body that is not an export request. Sending it again cannot help."""
