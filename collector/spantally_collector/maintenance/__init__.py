"""What writes the ledger beside the service."""
