"""One PostgreSQL behind several instances.

It holds a ledger like any other. Each instance copies its records there, and resolves them again with those of the others, so
the fleet has the ledger that one instance would have. The counters and the forwarder know nothing of it.
"""
