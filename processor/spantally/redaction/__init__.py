"""Masks secrets in export requests before they are stored or passed on."""
