-- Digests of the identities that were erased, so that a replay does not bring them back. See tombstones.py for `size`.
CREATE TABLE erased (digest BLOB PRIMARY KEY, size INTEGER NOT NULL DEFAULT -1) WITHOUT ROWID;
