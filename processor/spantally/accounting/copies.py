"""Which of two copies of a record is kept."""

from spantally.model.record import IMPORTED, RESTATED, VOUCHED, Record


def _content(record: Record) -> tuple[object, ...]:
    view, context, origin = record.view, record.context, record.origin
    spend = view and (view.emitter, view.dialect, view.route, view.usage, view.ids, view.claim, view.running)
    gauge = context and (context.used, context.window, context.model)
    place = (record.parent, record.role, record.flags & ~IMPORTED, record.start, record.end, origin.process, origin.host)
    return (*place, sorted(record.labels.items()), sorted(origin.labels.items()), spend, gauge)


def _fullness(record: Record) -> tuple[bool, int, int, int]:
    view = record.view
    return view is not None, record.end, 0 if view is None or view.usage is None else view.usage.total, len(record.labels)


def supersedes(record: Record, known: Record) -> bool:
    """A span is sent again as it was, or else was sent unfinished. Which came first must not matter."""
    if (known.flags | record.flags) & RESTATED:
        return False
    if record.flags & VOUCHED and record.labels.get("tenant") != known.labels.get("tenant"):
        return False
    if record.origin.reading != known.origin.reading and record.end == known.end:
        # The same span under other settings stays as it was read, unless it has only now turned out to be spend.
        return known.view is None and record.view is not None
    if _fullness(record) != _fullness(known):
        return _fullness(record) > _fullness(known)
    content, known_content = _content(record), _content(known)
    return content != known_content and repr(content) > repr(known_content)


def instant_of(event: Record) -> bytes:
    """An event's id is a digest of what was read, so under other dialects only its emitter and time say that it is the same."""
    return b"" if event.view is None else f"{event.view.emitter} {event.end}".encode()
