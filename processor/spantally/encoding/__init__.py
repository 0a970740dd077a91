"""Records as bytes: while they wait in the inbox, in the journal, and in the ledger."""
