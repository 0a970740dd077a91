"""How a ledger is read, whichever store holds it."""
