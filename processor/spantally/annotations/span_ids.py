"""Which spans a request has, so that their runs can be looked up before it is corrected."""

from typing import Final, final

from mypy_extensions import i64

from spantally.otlp.scanner import Scanner

RANDOM_BYTES: Final = 7


@final
class Sampler:
    def __init__(self, keep_share: float) -> None:
        self._threshold: int = round((1 - keep_share) * (1 << 8 * RANDOM_BYTES))

    def keeps(self, trace: bytes) -> bool:
        """As OpenTelemetry's samplers decide, so that all instances and samplers agree on a trace."""
        return self._threshold == 0 or int.from_bytes(trace[-RANDOM_BYTES:]) >= self._threshold


def is_root(span: Scanner) -> bool:
    """A parent id of zeros is none."""
    at: i64 = span.parent_id_at
    end = at + span.parent_id_size
    while at < end and span.data[at] == 0:
        at += 1
    return at == end


@final
class SpanIds:
    """Of the traces that are kept. Raises MalformedRequest."""

    def __init__(self, body: bytes, sampler: Sampler) -> None:
        self.by_run: dict[bytes, list[bytes]] = {}
        self.rooted: set[bytes] = set()  # the runs of which it has a root
        span = Scanner(body, "traces")
        while span.next():
            run = span.trace_id()
            ids = self.by_run.get(run)
            if ids is not None:
                ids.append(span.span_id())
            elif len(run) == 16 and sampler.keeps(run):
                self.by_run[run] = [span.span_id()]
            else:
                continue
            if is_root(span):
                self.rooted.add(run)
