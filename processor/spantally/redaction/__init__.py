"""Masks secrets in export requests before they are stored or passed on."""

from spantally.redaction.requests import Redactor
from spantally.redaction.texts import Masker

__all__ = ["Masker", "Redactor"]
