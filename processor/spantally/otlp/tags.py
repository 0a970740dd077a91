"""The tags of the OTLP fields that are read or written by name. Each is a field's number times eight, plus its wire type."""

from typing import Final

VARINT: Final = 0
FIXED64: Final = 1
DELIMITED: Final = 2
GROUP_START: Final = 3
GROUP_END: Final = 4
FIXED32: Final = 5

# Traces, logs and metrics nest alike: a request has resources, they have scopes, and those have records.
RESOURCES: Final = 1 << 3 | DELIMITED
HEADER: Final = 1 << 3 | DELIMITED  # the resource or the scope itself
MEMBERS: Final = 2 << 3 | DELIMITED  # its scopes or its records
RESOURCE_ATTRIBUTE: Final = 1 << 3 | DELIMITED
SCOPE_NAME: Final = 1 << 3 | DELIMITED
SCOPE_VERSION: Final = 2 << 3 | DELIMITED

SPAN_TRACE_ID: Final = 1 << 3 | DELIMITED
SPAN_ID: Final = 2 << 3 | DELIMITED
SPAN_TRACE_STATE: Final = 3 << 3 | DELIMITED
SPAN_PARENT_ID: Final = 4 << 3 | DELIMITED
SPAN_NAME: Final = 5 << 3 | DELIMITED
SPAN_KIND: Final = 6 << 3 | VARINT
SPAN_START: Final = 7 << 3 | FIXED64
SPAN_END: Final = 8 << 3 | FIXED64
SPAN_ATTRIBUTE: Final = 9 << 3 | DELIMITED
SPAN_DROPPED_ATTRIBUTES: Final = 10 << 3 | VARINT
SPAN_EVENT: Final = 11 << 3 | DELIMITED
SPAN_STATUS: Final = 15 << 3 | DELIMITED
SPAN_FLAGS: Final = 16 << 3 | FIXED32
EVENT_TIME: Final = 1 << 3 | FIXED64
EVENT_NAME: Final = 2 << 3 | DELIMITED
EVENT_ATTRIBUTE: Final = 3 << 3 | DELIMITED
STATUS_CODE: Final = 3 << 3 | VARINT
STATUS_ERROR: Final = 2  # its value
KNOWN_REMOTE: Final = 0x300  # the flags of a span whose parent is in another process

LOG_TIME: Final = 1 << 3 | FIXED64
LOG_BODY: Final = 5 << 3 | DELIMITED
LOG_ATTRIBUTE: Final = 6 << 3 | DELIMITED
LOG_DROPPED_ATTRIBUTES: Final = 7 << 3 | VARINT
LOG_FLAGS: Final = 8 << 3 | FIXED32
LOG_TRACE_ID: Final = 9 << 3 | DELIMITED
LOG_SPAN_ID: Final = 10 << 3 | DELIMITED
LOG_OBSERVED_TIME: Final = 11 << 3 | FIXED64
LOG_EVENT_NAME: Final = 12 << 3 | DELIMITED

KEY: Final = 1 << 3 | DELIMITED
VALUE: Final = 2 << 3 | DELIMITED
STRING_VALUE: Final = 1 << 3 | DELIMITED
BOOL_VALUE: Final = 2 << 3 | VARINT
INT_VALUE: Final = 3 << 3 | VARINT
DOUBLE_VALUE: Final = 4 << 3 | FIXED64
ARRAY_VALUE: Final = 5 << 3 | DELIMITED
KVLIST_VALUE: Final = 6 << 3 | DELIMITED
BYTES_VALUE: Final = 7 << 3 | DELIMITED
ITEM: Final = 1 << 3 | DELIMITED  # of an array or a list of pairs
