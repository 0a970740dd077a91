"""From records to the ledger's entries and the counters' growth."""
