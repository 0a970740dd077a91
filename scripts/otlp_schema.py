"""Prints processor/spantally/otlp/schema.json, from the descriptors in the installed opentelemetry-proto."""

import json
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData


def describe(field: Any) -> dict[str, object]:
    kind = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_")
    described = {"name": field.name, "json": field.json_name, "number": field.number, "type": kind}
    if field.is_repeated:
        described["repeated"] = True
    if field.message_type:
        described["message"] = field.message_type.name
    if field.enum_type:
        described["enum"] = {value.name: value.number for value in field.enum_type.values}
    return described


def main() -> None:
    messages: dict[str, Any] = {}
    waiting = [root.DESCRIPTOR for root in (TracesData, LogsData, MetricsData)]
    while waiting:
        message = waiting.pop()
        if message.name not in messages:
            messages[message.name] = message
            waiting += [field.message_type for field in message.fields if field.message_type]
        assert messages[message.name] is message, f"two messages are named {message.name}"
    blocks = []
    for name, message in sorted(messages.items()):
        lines = ",\n".join(f"    {json.dumps(describe(field))}" for field in message.fields)
        blocks.append(f'  "{name}": [\n{lines}\n  ]')
    print("{\n" + ",\n".join(blocks) + "\n}")


if __name__ == "__main__":
    main()
