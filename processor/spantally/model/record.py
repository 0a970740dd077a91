"""What is kept of a span or log event: numbers and identities, never content."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from spantally.compact_json import from_json, json_bytes
from spantally.model.route import Claim, Route
from spantally.model.usage import Usage

# Dimension name to value. An unknown dimension is absent. Instances are shared, so never change one.
Labels = dict[str, str]

# Roles. Tools and agents separate calls: views on either side of one are never the same call.
PLAIN: Final = 0
CALL: Final = 1
TOOL: Final = 2
AGENT: Final = 3

# Flags.
FAILED: Final = 1
REMOTE_PARENT: Final = 2  # the span's flags say that its parent is in another process
EVENT: Final = 4  # a log event; its `parent` is the span that it points at
UNTRACED: Final = 8  # it came without a trace id, so its `run` is derived
SAMPLED: Final = 16  # its trace state shows that traces like it were dropped upstream
VOUCHED: Final = 32  # its tenant is that of the token that it came with
SHOWN_AGAIN: Final = 64  # it only shows an answer that was made before: a read, a poll or a hit in a local cache
CACHE_PROVEN_APART: Final = 128  # its own numbers prove that its emitter leaves the cache out of input, against its dialect
CACHE_UNPROVEN: Final = 256  # its input was taken to hold its cache, and nothing on it proves that
REASONING_PROVEN_APART: Final = 512  # likewise for reasoning and output
REASONING_UNPROVEN: Final = 1024
ACCUMULATES: Final = 2048  # its counts include those of the sibling before it, if that one CONTINUES
CONTINUES: Final = 4096  # its answer asked for tools, so its loop goes on
TRUSTED_TOTAL: Final = 8192  # an aggregate that counts for what it has beyond its calls
IMPORTED: Final = 16384  # it has only come from files, so it is history and reaches no counter
RESTATED: Final = 32768  # a migration made it, for a record that was gone; no replay replaces it, and it is never forgotten

NO_LABELS: Final[Labels] = {}


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class LabelSet:
    """Labels as a dictionary or as its JSON. The other is made when it is asked for, which for most spans is never."""

    def __init__(self, labels: Labels | None, text: bytes = b"") -> None:
        self._labels = labels
        self._text = text

    def labels(self) -> Labels:
        if self._labels is None:
            labels: Labels = from_json(self._text)
            self._labels = labels
        return self._labels

    def text(self) -> bytes:
        if not self._text:
            self._text = json_bytes(self._labels)
        return self._text


UNLABELLED: Final = LabelSet(NO_LABELS)


@final
@mypyc_attr(acyclic=True)
class View:
    """What a record says about spend."""

    def __init__(
        self,
        emitter: str,
        dialect: str,
        route: Route,
        usage: Usage | None = None,
        ids: tuple[str, ...] = (),
        claim: Claim | None = None,
        running: bool = False,
    ) -> None:
        self.emitter = emitter  # the scope; for a log event, `scope:event name`
        self.dialect = dialect
        self.route = route
        self.usage = usage  # None when it has no counts, or only zeros
        self.ids = ids  # the provider's response and request ids
        self.claim = claim
        self.running = running  # an aggregate whose totals run over a session, not one run


@final
@mypyc_attr(acyclic=True)
class Context:
    """How full a model's context window is. A gauge, never usage."""

    def __init__(self, used: int | None, window: int | None, model: str | None = None) -> None:
        self.used = used
        self.window = window
        self.model = model


@final
@mypyc_attr(acyclic=True)
class Origin:
    """What a resource says, shared by its records."""

    def __init__(self, process: int, labels: Labels, host: str | None = None, reading: int = 0) -> None:
        self.process = process  # a 63-bit digest of its attributes, whatever their order and encoding
        self.labels = labels
        self.label_set = LabelSet(labels)
        self.host = host  # the instance, pod or machine
        self.reading = reading  # a 32-bit digest of the dialects and keys by which its records were read


@final
@mypyc_attr(acyclic=True)
class Record:
    """A span or a log event. With a view it is a view of a call if its role is CALL, and an aggregate otherwise."""

    def __init__(
        self,
        run: bytes,
        id: bytes,
        parent: bytes,
        role: int,
        flags: int,
        label_set: LabelSet,
        origin: Origin,
        arrived: float,
        start: int = 0,
        end: int = 0,
        view: View | None = None,
        context: Context | None = None,
    ) -> None:
        self.run = run  # 16 bytes: the trace id, or a digest of the prompt or session id and the UTC day
        self.id = id  # 8 bytes: the span id, or a digest of the event, whatever its encoding
        self.parent = parent  # empty for a root
        self.role = role
        self.flags = flags
        self.label_set = label_set
        self.origin = origin
        self.arrived = arrived  # seconds, on the service's clock
        self.start = start  # Unix nanoseconds; 0 unless it has a view or a context, or is a root
        self.end = end
        self.view = view
        self.context = context
        self.part = 0  # the part of the ledger that holds it, once one does

    @property
    def labels(self) -> Labels:
        return self.label_set.labels()

    def is_root(self) -> bool:
        return not self.parent and not self.flags & EVENT
