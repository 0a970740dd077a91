"""Checks of a config that reading its file cannot make."""

from spantally_collector.budgets.webhook import webhook_url
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.forwarder.http_client import client_context, headers_of
from spantally_collector.net.auth import Gate
from spantally_collector.net.listeners import tls_context
from spantally_collector.net.outgoing import proxy_for

NEED_RESTART = ("listen", "tls", "data_dir", "forward", "push_metrics")


def check_config(config: Config) -> None:
    """Tries what only the service would: the secrets in the environment, and the certificates."""
    Gate(config.auth, on_loopback=True)
    for destination in filter(None, (config.forward, config.push_metrics)):
        headers_of(destination)
        client_context(destination)
        proxy_for(destination.endpoint, is_grpc=destination.protocol == "grpc")
    if url := webhook_url(config.budgets):
        proxy_for(url)
    if config.tls:
        tls_context(config.tls, "h2")


def check_reloadable(old: Config, new: Config) -> None:
    changed = [name for name in NEED_RESTART if getattr(new, name) != getattr(old, name)]
    if new.ledger.postgres != old.ledger.postgres or new.ledger.fsync != old.ledger.fsync:
        changed.append("ledger")
    if changed:
        raise UserError(f"Changing {' and '.join(changed)} needs a restart.")
