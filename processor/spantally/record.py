"""What is kept of a span or log event: numbers and identities, never content. It is stored field by field, in order."""

from typing import Final

from msgspec import Struct

from spantally.usage import Usage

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

NANOS: Final = 10**9  # money is held in billionths of a currency unit
# A larger cost in one record is taken for a fault and set aside. Ten million leaves room for currencies with small units.
MOST_COST: Final = 10**7 * NANOS


class Route(Struct, array_like=True, omit_defaults=True, frozen=True, cache_hash=True, gc=False):
    """Where a call went, as the emitter spelled it, with all else that picks its price."""

    provider: str | None = None
    answered: str | None = None
    requested: str | None = None
    server: str | None = None  # a bare host name, in lower case
    tier: str | None = None  # the tier that was served: flex, priority, batch
    speed: str | None = None
    unlisted: bool = False  # the emitter says that list prices do not apply
    guessed: bool = False  # the emitter estimated the counts

    @property
    def model(self) -> str | None:
        return self.answered or self.requested


class Claim(Struct, array_like=True, frozen=True, gc=False):
    """A cost that came with the telemetry."""

    amount: int
    currency: str
    provenance: str  # `reported` or `harness`
    source: str  # the dialect that read it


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
