"""Reads providers' bills, and sets them beside the ledger.

    for bill in read_bills(paths, period, config.bills, pricer).bills:
        bill.provider, bill.totals(), bill.covers_period, bill.lines, bill.files

`model.py` documents what comes back. On the way, `folders` picks the files, `tables` gives their cells, `layouts` says which
column is which, `meters` says what a row is for, `charges` reads each row, and `lines` adds up a file's rows.
"""

from spantally_collector.bills.model import Bill, BillFile, BillLine, BillSet, Kind, Spelling
from spantally_collector.bills.reader import read_bills

__all__ = ["Bill", "BillFile", "BillLine", "BillSet", "Kind", "Spelling", "read_bills"]
