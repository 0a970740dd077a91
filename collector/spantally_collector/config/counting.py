"""The sections that say when calls settle and how they are labelled."""

from pydantic import ByteSize

from spantally_collector.config.section import Duration, Section


class Runs(Section):
    grace: Duration = 10
    remote_wait: Duration = 120
    max_wait: Duration = 3600
    remember: Duration = 48 * 3600
    remember_bytes: ByteSize = ByteSize(2 << 30)


class Inheritance(Section):
    across_processes: bool = True


class Metrics(Section):
    zero_for: Duration = 60
    allow: dict[str, list[str]] = {}
