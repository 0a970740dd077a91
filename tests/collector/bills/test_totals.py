"""Whatever a row is taken for, its money is on exactly one line."""

import tempfile
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.bills import read_bills
from spantally_collector.config.bills import Bills
from spantally_collector.query.periods import Period
from support.bills import CLAUDE, CUR, as_csv, cur_row

PRICER = Pricer(PriceSettings(), Problems())
ROWS = st.builds(
    cur_row,
    product=st.sampled_from([CLAUDE, "Amazon Bedrock", "Claude Platform on AWS", "Vertex AI", "Amazon S3", "Tax", ""]),
    usage_type=st.sampled_from([row["line_item_usage_type"] for row in CUR]),
    quantity=st.integers(0, 1000),
    cost=st.decimals(-100, 1000, places=9).map("{:f}".format),
    kind=st.sampled_from(["Usage", "Usage", "Tax", "Credit", "Fee", "EdpDiscount", "SavingsPlanCoveredUsage"]),
)


@settings(max_examples=25)
@given(st.lists(ROWS, min_size=1, max_size=20))
def test_the_lines_add_up_to_the_file_however_it_is_read(rows):
    totals = []
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        (path := Path(folder) / "cur.csv").write_text(as_csv(rows))
        for large_bytes in (1 << 30, 0):
            patch.setattr("spantally_collector.bills.csv_table.LARGE_BYTES", large_bytes)
            bills, _ = read_bills([path], Period(), Bills(), PRICER)
            assert sum(line.amount for bill in bills for line in bill.lines) == 10**9 * sum(
                Decimal(row["line_item_unblended_cost"]) for row in rows
            )
            totals.append({bill.provider: bill.totals() for bill in bills})
    assert totals[0] == totals[1]
