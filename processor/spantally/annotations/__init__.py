"""Corrects the traces that are forwarded, so that a backend which sums spans is right."""
