-- Running totals of the dimensions that budgets ask about. `period` is a local day or month, or empty for all time.
CREATE TABLE spend (
    dimension TEXT NOT NULL,
    period TEXT NOT NULL,
    value TEXT NOT NULL,
    tenant TEXT NOT NULL,
    currency TEXT NOT NULL,
    calls INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost_units INTEGER NOT NULL,
    cost_nanos INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (dimension, period, value, tenant, currency)
) WITHOUT ROWID;

-- Each threshold that was crossed. `message` is dropped once the webhook has taken it.
CREATE TABLE alerts (digest BLOB PRIMARY KEY, budget TEXT NOT NULL, at REAL NOT NULL, message TEXT) WITHOUT ROWID;
CREATE INDEX unsent_alerts ON alerts (at) WHERE message IS NOT NULL;

-- What is `unknown` in runs that are still open, by the quarter of an hour.
CREATE TABLE unlabelled (
    run BLOB NOT NULL,
    dimension TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    currency TEXT NOT NULL,
    tokens REAL NOT NULL,
    cost REAL NOT NULL,
    until REAL NOT NULL,
    PRIMARY KEY (run, dimension, quarter, currency)
) WITHOUT ROWID;
CREATE INDEX unlabelled_by_end ON unlabelled (until);
