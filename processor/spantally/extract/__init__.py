"""Turns export requests into records, by the dialect table."""

from spantally.extract.reader import Batch, Reader
from spantally.extract.settings import ReadSettings

__all__ = ["Batch", "ReadSettings", "Reader"]
