import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile


def command(
    config: ConfigFile = None,
    serve: Annotated[bool | None, Option(help="Keep serving until Ctrl-C. This is the default on a terminal.")] = None,
) -> None:
    """See who spent what in a made-up week of agent traffic. Of a config, only `listen` is used; your data is not touched."""
    import logging
    import tempfile

    from spantally_collector.server.main import run  # isort: skip
    from spantally_collector.config.load import load_config
    from spantally_collector.demo.show import show

    # The user's own settings for the SDK must not turn the demo off.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    listen = load_config(config).listen
    with tempfile.TemporaryDirectory(prefix="spantally-demo-") as folder:
        run(show(Path(folder), listen, sys.stdout.isatty() if serve is None else serve), logging.ERROR)
