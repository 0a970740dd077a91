"""The service and the command line."""

import spantally.compiled  # noqa: F401  (before any module that it may load)
