"""The bodies of OTLP's answers."""

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsPartialSuccess, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess, ExportTraceServiceResponse

from spantally.extract import Batch
from spantally_collector.net.status_codes import RETRY_AFTER_SECONDS, Refusal


def _encode(message: Message, as_json: bool) -> bytes:
    return MessageToJson(message, indent=None).encode() if as_json else message.SerializeToString()


def all_accepted(as_json: bool) -> bytes:
    return b"{}" if as_json else b""


def partly_accepted(signal: str, batch: Batch, as_json: bool = False) -> bytes:
    if signal == "traces":
        spans = ExportTracePartialSuccess(rejected_spans=batch.rejected, error_message=batch.message)
        return _encode(ExportTraceServiceResponse(partial_success=spans), as_json)
    logs = ExportLogsPartialSuccess(rejected_log_records=batch.rejected, error_message=batch.message)
    return _encode(ExportLogsServiceResponse(partial_success=logs), as_json)


def failure(refusal: Refusal, as_json: bool = False) -> bytes:
    status = Status(code=refusal.reason.grpc_code, message=str(refusal))
    if refusal.reason.is_retryable:
        status.details.add().Pack(RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS}))
    return _encode(status, as_json)
