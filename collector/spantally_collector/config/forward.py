"""The sections that say where telemetry and counters are sent, and what is masked first."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ByteSize, Field, model_validator

from spantally.redaction.patterns import compile_pattern
from spantally_collector.config.access import split_address
from spantally_collector.config.section import Duration, Section

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _endpoint(text: str) -> str:
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("an endpoint is a URL that starts with http:// or https://, such as http://127.0.0.1:14318")
    if url.username or url.query:
        raise ValueError("an endpoint holds no credentials and no query: use headers_env")
    return re.sub(r"(/v1/(traces|logs|metrics))?/*$", "", url.geturl())


def _pattern(text: str) -> str:
    compile_pattern(text)
    return text


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]


class ClientTls(Section):
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together")
        return self


class Destination(Section):
    endpoint: Annotated[str, AfterValidator(_endpoint)]
    protocol: Literal["http/protobuf", "grpc"] = "http/protobuf"
    compression: Literal["gzip", "none"] = "gzip"
    headers_env: dict[HeaderName, str] = {}  # each header, and the environment variable that holds its value
    tls: ClientTls = ClientTls()
    timeout: Annotated[Duration, Field(gt=0)] = 30

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tls != ClientTls() and not self.endpoint.startswith("https"):
            raise ValueError("tls needs an https:// endpoint")
        return self

    def is_at(self, *addresses: str) -> bool:
        url = urlsplit(self.endpoint)
        return any(
            port == url.port and (host == url.hostname or (url.hostname in LOOPBACK and host in (*LOOPBACK, "0.0.0.0", "::")))
            for host, port in map(split_address, addresses)
        )


class Forward(Destination):
    keep_share: Annotated[float, Field(ge=0, le=1)] = 1
    outbox_bytes: Annotated[ByteSize, Field(gt=0)] = ByteSize(1 << 30)
    agenta: bool = False


class Push(Destination):
    interval: Annotated[Duration, Field(gt=0)] = 30


class Redaction(Section):
    enabled: bool = True
    patterns: list[Annotated[str, AfterValidator(_pattern)]] = []
    drop_content: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.enabled and (self.patterns or self.drop_content):
            raise ValueError("patterns and drop_content need enabled: true")
        return self
