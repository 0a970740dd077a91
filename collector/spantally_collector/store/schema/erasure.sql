-- Digests of the identities that were erased, so that a replay does not bring them back.
CREATE TABLE erased (digest BLOB PRIMARY KEY) WITHOUT ROWID;
