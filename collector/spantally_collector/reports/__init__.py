"""Answers from the ledger, for the command line and the page. They read through a connection of their own."""
