"""What is kept of a span or log event: numbers and identities, never content. It is stored field by field, in order."""

from typing import Final

from msgspec import Struct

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


class View(Struct, array_like=True, omit_defaults=True, gc=False):
    """What a record says about spend."""

    emitter: str  # the scope; for a log event, `scope:event name`
    dialect: str
    route: Route
    usage: Usage | None = None  # None when it has no counts, or only zeros
    ids: tuple[str, ...] = ()  # the provider's response and request ids
    claim: Claim | None = None
    running: bool = False  # an aggregate whose totals run over a session, not one run


class Context(Struct, array_like=True, frozen=True, gc=False):
    """How full a model's context window is. A gauge, never usage."""

    used: int | None
    window: int | None
    model: str | None = None


class Origin(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """What a resource says, shared by its records."""

    process: int  # a 63-bit digest of its attributes, whatever their order and encoding
    labels: Labels
    host: str | None = None  # the instance, pod or machine


class Record(Struct, array_like=True, omit_defaults=True, gc=False):
    """A span or a log event. With a view it is a view of a call if its role is CALL, and an aggregate otherwise."""

    run: bytes  # 16 bytes: the trace id, or a digest of the prompt or session id and the UTC day
    id: bytes  # 8 bytes: the span id, or a digest of the event, whatever its encoding
    parent: bytes  # empty for a root
    role: int
    flags: int
    labels: Labels
    origin: Origin
    arrived: float  # seconds, on the service's clock
    start: int = 0  # Unix nanoseconds; 0 unless it has a view or a context, or is a root
    end: int = 0
    view: View | None = None
    context: Context | None = None
