"""What the parts of the status share."""

from typing import Any, Final

import yaml

MAX_SHOWN: Final = 10

Section = dict[str, Any]


def as_yaml(document: object) -> str:
    return yaml.safe_dump(document, default_flow_style=None, sort_keys=False, allow_unicode=True, width=120).rstrip()
