"""The sections that say where the service listens, who may use it and how much a request may take."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ByteSize, ConfigDict, Field, model_validator

from spantally_collector.config.binding import Binding
from spantally_collector.config.section import Duration, Section

Right = Literal["send", "scrape", "read"]

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9A-Fa-f:.]+(?:%\w+)?)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_MAX_REQUEST_BYTES = 1 << 30


def split_address(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address)
    if not found or int(found["port"]) > 65535:
        raise ValueError('an address is a host and a port, such as 127.0.0.1:4317, 0.0.0.0:4317 or "[::1]:4317"')
    return found["v6"] or found["host"], int(found["port"])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _host_name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text.strip()):
        raise ValueError("a host is a bare name, such as spend.example.org, with no scheme, port or wildcard")
    return text.strip().lower().rstrip(".")


def _bound_value(text: str) -> str:
    if not re.fullmatch(r"[^\x00-\x1f]+", text):
        raise ValueError("give the value that the token is bound to, on one line, or leave the key out")
    return text


Address = Annotated[str, AfterValidator(lambda text: join_address(*split_address(text.strip())))]


class Listen(Section):
    grpc: Address = "127.0.0.1:4317"
    http: Address = "127.0.0.1:4318"
    web: Address = "127.0.0.1:9464"


class Tls(Section):
    cert_file: Path
    key_file: Path
    client_ca_file: Path | None = None


BoundValue = Annotated[str, AfterValidator(_bound_value)]


class Token(Section):
    """Where a token is kept, and what it allows. The config never holds the token itself.

    Any further key is a dimension that it is bound to. `where` takes those that have the name of a key, such as `env`.
    """

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    __pydantic_extra__: dict[str, BoundValue] = Field(init=False)

    env: str | None = None
    file: Path | None = None
    rights: Annotated[list[Right], Field(min_length=1)]
    tenant: BoundValue | None = None
    where: dict[str, BoundValue] = {}
    sees_cost: bool = False

    @property
    def binding(self) -> Binding:
        values = self.__pydantic_extra__ | self.where | ({"tenant": self.tenant} if self.tenant else {})
        return Binding(tuple(sorted(values.items())), self.sees_cost)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("a token needs either `env`, the name of an environment variable, or `file`")
        if twice := self.where.keys() & {*self.__pydantic_extra__, *(["tenant"] if self.tenant else [])}:
            raise ValueError(f"`{min(twice)}` is given twice")
        for name in self.binding.dimensions:
            if "scrape" in self.rights:
                raise ValueError(f"a token that is bound to a {name} cannot have the scrape right: /metrics shows every {name}")
            if "send" in self.rights and name != "tenant":
                raise ValueError(f"only `tenant` binds what a token sends, so one with `{name}` can only have the read right")
        return self


class Auth(Section):
    tokens: list[Token] = []
    hosts: list[Annotated[str, AfterValidator(_host_name)]] = []
    open_read: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.open_read and any("read" in token.rights for token in self.tokens):
            raise ValueError("open_read lets anyone read, so it cannot be combined with a token that has the read right")
        return self


class Limits(Section):
    request_bytes: Annotated[ByteSize, ConfigDict, Field(gt=0, le=_MAX_REQUEST_BYTES)] = ByteSize(64 << 20)
    in_flight_bytes: ByteSize = ByteSize(128 << 20)
    request_timeout: Annotated[Duration, Field(gt=0)] = 30
    idle_timeout: Annotated[Duration, Field(gt=0)] = 120
    report_timeout: Annotated[Duration, Field(gt=0, le=86400)] = 60
    connections: Annotated[int, Field(gt=0)] = 4096

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.in_flight_bytes < self.request_bytes:
            raise ValueError("in_flight_bytes must be at least request_bytes, or the largest request could never be accepted")
        return self
