"""A process that answers the service's questions about the ledger, one at a time. It is sent the config first."""

import math
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any, Final

from spantally_collector.config.model import Config
from spantally_collector.web.report_messages import SIZE, Answer, Question, encode

SLACK_SECONDS: Final = 5


def _messages() -> Iterator[Any]:
    while prefix := sys.stdin.buffer.read(SIZE.size):
        yield pickle.loads(sys.stdin.buffer.read(*SIZE.unpack(prefix)))


def serve(answer: Callable[[Config, Question], Answer]) -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    messages = _messages()
    config: Config | None = next(messages, None)
    if config is None:
        return
    for question in messages:
        # The service ends a report that takes too long. This does so if the service itself has been killed.
        signal.alarm(math.ceil(config.limits.report_timeout) + SLACK_SECONDS)
        replies.writelines(encode(answer(config, question)))
        replies.flush()
        signal.alarm(0)


if __name__ == "__main__":
    import duckdb  # noqa: F401  (before the first question comes)

    from spantally_collector.web.reports_api import answer

    serve(answer)
