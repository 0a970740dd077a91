"""Picks the files of a bill from what the user names.

Each refresh of a cloud's export restates the whole month, and may leave the older copies beside it. A manifest says which files
are current. Without one, the newest of the dated folders is taken, and copies that cannot be put in order are refused.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from spantally_collector.errors import UserError
from spantally_collector.files import files_in, read_text

MAX_MANIFEST_BYTES: Final = 64 << 20
DATA_SUFFIXES: Final = ("", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".zst", ".zip")
MONTH_FOLDER: Final = re.compile(r"billing_period=\d{4}-\d\d|\d{8}-\d{8}", re.IGNORECASE)
DATED: Final = re.compile(r"20\d\d-?\d\d-?\d\d(T|\d{4}$|\d{6}$|$)")
RUN_ID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Manifest(NamedTuple):
    path: Path
    export: tuple[str, ...]  # the same for every copy of one month
    submitted: str
    listed: list[str]


def choose_files(given: Sequence[Path], notes: list[str]) -> list[Path]:
    found: dict[Path, None] = {}
    for path in given:
        if not path.exists():
            raise UserError(f"Cannot read {path}: there is no such file.")
        folder = _root(path) if _is_manifest(path) else path
        inside = [file for file in files_in(folder) if not folder.is_dir() or _is_data(file)]
        if not inside:
            raise UserError(f"{path} has no CSV, JSON or Parquet files in it.")
        if folder != path:
            inside = [path, *_listed_files(_read_manifest(path), inside)]
        found |= dict.fromkeys(inside)
    files = [path for path in found if not _is_manifest(path)]
    manifests = [_read_manifest(path) for path in found if _is_manifest(path)]
    current = _by_manifests(files, manifests)
    if len(current) < len(files):
        notes.append(f"Files that a later copy of the export replaces were left out: {len(files) - len(current):,}.")
    return current


def _is_manifest(path: Path) -> bool:
    return path.name.lower().endswith("manifest.json") and not path.is_dir()


def _is_data(path: Path) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES and "cost_and_usage_data_status" not in path.parts  # Athena's marker


def _root(manifest: Path) -> Path:
    """The folder that holds its data. AWS has `metadata` beside `data`."""
    above = [folder.parent for folder in manifest.absolute().parents[:3] if folder.name == "metadata"]
    return above[0] if above else manifest.parent


def _split_at_month(path: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The export and month that a file belongs to, and the rest of its path. Empty if it is in no month's folder."""
    parts = path.absolute().parts
    for place in reversed(range(len(parts) - 1)):
        if MONTH_FOLDER.fullmatch(parts[place]):
            return tuple(part.lower() for part in parts[: place + 1] if part not in ("data", "metadata")), parts[place + 1 :]
    return (), parts


def _read_manifest(path: Path) -> Manifest:
    try:
        content = json.loads(read_text(path, MAX_MANIFEST_BYTES))
        run = content.get("runInfo", {})
        listed = content.get("dataFiles") or content.get("reportKeys") or [blob["blobName"] for blob in content["blobs"]]
        month = str(run.get("startDate") or content.get("billingPeriod") or "")
        name = str(content.get("exportConfig", {}).get("resourceId") or _root(path) if not run else run.get("scope", ""))
        return Manifest(path, _split_at_month(path)[0] or (name, month), str(run.get("submittedTime", "")), [*map(str, listed)])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UserError(f"{path} is named like the manifest of an export from AWS or Azure, but lists no files.") from None


def _listed_files(manifest: Manifest, files: Sequence[Path]) -> list[Path]:
    """A manifest has the paths in the bucket, so each is matched to the file whose path ends most like it."""
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name].append(file)

    def shared_ending(file: Path, parts: list[str]) -> int:
        pairs = zip(reversed(file.absolute().parts), reversed(parts), strict=False)
        return next((count for count, (ours, theirs) in enumerate(pairs) if ours != theirs), len(parts))

    found = []
    for key in manifest.listed:
        parts = key.split("/")
        unpacked = re.sub(r"\.(gz|zip)$", "", parts[-1])
        candidates = [(shared_ending(file.parent, parts[:-1]), file) for file in by_name[parts[-1]] or by_name[unpacked]]
        # In another copy's folder, a file of the same name is not the one that is listed.
        best = [(shared, file) for shared, file in candidates if shared or not _is_copy(file.parent.name)]
        if not best:
            raise UserError(f"{manifest.path} lists {key}, which is not among the files. Download the whole export.")
        found.append(max(best)[1])
    return found


def _is_copy(folder: str) -> bool:
    return bool(DATED.match(folder) or RUN_ID.search(folder))


def _by_manifests(files: list[Path], manifests: list[Manifest]) -> list[Path]:
    newest: dict[tuple[str, ...], Manifest] = {}
    # AWS keeps the current manifest above the copies' folders.
    for manifest in sorted(manifests, key=lambda manifest: (manifest.submitted, -len(manifest.path.parts), manifest.path)):
        newest[manifest.export] = manifest
    listed = {file for manifest in newest.values() for file in _listed_files(manifest, files)}
    roots = [_root(manifest.path).absolute() for manifest in manifests if not _split_at_month(manifest.path)[0]]
    without_manifest = defaultdict(list)
    for file in files:
        export = _split_at_month(file)[0]
        is_replaced = export in newest or (_is_copy(file.parent.name) and any(map(file.absolute().is_relative_to, roots)))
        if file not in listed and not is_replaced:
            without_manifest[export].append(file)
    listed.update(without_manifest.pop((), ()), *map(_newest_copy, without_manifest.values()))
    return [file for file in files if file in listed]


def _newest_copy(files: list[Path]) -> list[Path]:
    """Of the files in one month's folder."""
    copies = defaultdict(list)
    for file in files:
        first, *deeper = _split_at_month(file)[1]
        run = RUN_ID.search(first)
        copies[first if deeper and _is_copy(first) else run[0] if run else ""].append(file)
    if len(copies) > 1 and not all(map(DATED.match, copies)):
        one, other, *_ = (copy[0] for copy in copies.values())
        raise UserError(f"{one} and {other} seem to be two copies of one month, and no manifest says which is newer. Give one.")
    return copies[max(copies)]
