"""gRPC's health check, which Kubernetes and load balancers use: https://github.com/grpc/grpc/blob/master/doc/health-checking.md"""

from typing import Final

from google.rpc import code_pb2

from spantally.otlp.encode import field
from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.net.status_codes import NOT_FOUND, Refusal

SERVICE: Final = "/grpc.health.v1.Health/"
CHECK: Final = f"{SERVICE}Check"
MAX_REQUEST_BYTES: Final = 1024

# Each message has one field, so they are written out. A request names a service, or none for the whole server.
KNOWN_REQUESTS: Final = {b"", field(1, b""), *(field(1, path.split("/")[1].encode()) for path in GRPC_PATHS.values())}
SERVING: Final = b"\x08\x01"
NOT_SERVING: Final = b"\x08\x02"


def answer(request: bytes, is_ready: bool) -> bytes:
    if request not in KNOWN_REQUESTS:
        raise Refusal(NOT_FOUND._replace(grpc_code=code_pb2.NOT_FOUND), "Name one of OTLP's services, or none.")
    return SERVING if is_ready else NOT_SERVING
