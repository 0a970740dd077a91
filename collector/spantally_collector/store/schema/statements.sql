-- Closed months, and those that were closed and then reopened. The texts are JSON: see store/statements.py.
CREATE TABLE closings (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL,
    lines TEXT NOT NULL, -- the statement
    terms TEXT NOT NULL, -- the bills' totals and the settings that it was made by
    bill_lines TEXT NOT NULL,
    usage TEXT NOT NULL, -- the sums of the month's calls
    carried TEXT NOT NULL -- the changes to earlier months that its adjustments stand for
);

-- Changes to closed months whose entries retention has taken from the log. They came after the position `after`, and before
-- that of any later closing.
CREATE TABLE kept_changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, closing INTEGER NOT NULL, after INTEGER NOT NULL, changes TEXT NOT NULL
);
CREATE INDEX kept_changes_by_closing ON kept_changes (closing, after);
