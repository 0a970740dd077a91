-- Keyed digests of the users that were erased, so that a replay does not bring them back.
CREATE TABLE erased (digest BLOB PRIMARY KEY) WITHOUT ROWID;
