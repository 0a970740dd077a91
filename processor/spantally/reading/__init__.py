"""Turns export requests into records, by the dialect table."""

from spantally.reading.reader import Batch, Reader
from spantally.reading.settings import ReadSettings

__all__ = ["Batch", "ReadSettings", "Reader"]
