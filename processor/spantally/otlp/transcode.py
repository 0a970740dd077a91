"""Turns OTLP/JSON into protobuf, which is what is forwarded."""

import base64
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spantally.otlp import MalformedRequest
from spantally.otlp.decode_json import NESTING, load

# On the wire these are the same as the export requests.
MESSAGES: dict[str, Any] = {"traces": TracesData, "logs": LogsData, "metrics": MetricsData}
ID_FIELDS = ("traceId", "spanId", "parentSpanId")
FAULTS = (ParseError, ValueError, TypeError, AttributeError, OverflowError, RecursionError)


def _with_base64_ids(node: Any) -> Any:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    if isinstance(node, list):
        return [_with_base64_ids(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: base64.b64encode(bytes.fromhex(value)).decode()
        if key in ID_FIELDS
        else value
        if key == "attributes"
        else _with_base64_ids(value)
        for key, value in node.items()
    }


def to_protobuf(signal: str, body: bytes) -> bytes:
    """A record that protobuf cannot hold is left out, and an attribute that it cannot hold is sent without its value."""
    resources, scopes, records = NESTING[signal]
    message = MESSAGES[signal]()
    try:
        for resource in load(body).get(resources, ()):
            resource_message = _add(message, resources, resource, without=scopes)
            for scope in resource.get(scopes, ()):
                scope_message = _add(resource_message, scopes, scope, without=records)
                for record in scope.get(records, ()):
                    _add_record(_field(scope_message, records), record)
    except FAULTS:
        raise MalformedRequest("the body is JSON, but not an OTLP export request") from None
    return bytes(message.SerializeToString())


def _field(message: Any, json_name: str) -> Any:
    return getattr(message, message.DESCRIPTOR.fields_by_camelcase_name[json_name].name)


def _add(parent: Any, json_name: str, node: dict[str, Any], without: str) -> Any:
    own = {key: value for key, value in node.items() if key != without}
    return ParseDict(own, _field(parent, json_name).add(), ignore_unknown_fields=True)


def _add_record(records: Any, node: Any) -> None:
    message = records.add()
    try:
        node = _with_base64_ids(node)
        pairs = node.pop("attributes", ())
        ParseDict(node, message, ignore_unknown_fields=True)
        for pair in pairs:
            attribute = message.attributes.add(key=pair.get("key", ""))
            try:
                ParseDict(pair.get("value", {}), attribute.value, ignore_unknown_fields=True)
            except FAULTS:
                attribute.ClearField("value")
    except FAULTS:
        del records[-1]
