"""Reads vendors' usage and cost exports, and sets them beside the ledger."""
