"""Feeds a tracker from the OpenTelemetry SDK."""

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from spantally.library.tracker import Tracker


class TrackingProcessor(SpanProcessor):
    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    def on_end(self, span: ReadableSpan) -> None:
        self.tracker.add_span(span)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True
