"""Folders of chunks, restated months, archives, damaged files and layouts of one's own."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import pytest

from support.bills import BEDROCK_CALLS, CUR, as_csv, causes, lines
from support.outside import Books, spantally

OLD, NEW = "2026-12-15T11:00:00.000Z-aaaa", "2026-12-16T11:00:00.000Z-bbbb"
RUNS = ["f0000000-0000-4000-8000-000000000000", "10000000-0000-4000-8000-000000000000"]
CHUNKS, STALE = [CUR[:4], CUR[4:]], CUR[:2]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(tmp_path_factory.mktemp("books"), *BEDROCK_CALLS)


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bill.csv", content)
    return file.getvalue()


def write(folder, files):
    for name, content in files.items():
        (path := folder / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else as_csv(content) if content else ""
        path.write_bytes({".gz": gzip.compress, ".zip": zipped}.get(path.suffix, bytes)(text.encode()))
    return folder / "export"


MONTH = "BILLING_PERIOD=2026-12"
DATA = {f"data/{MONTH}/{OLD}/cur-00001.csv.gz": STALE} | {f"data/{MONTH}/{NEW}/cur-0000{n + 1}.csv.gz": CHUNKS[n] for n in (0, 1)}
LISTS = [{"dataFiles": [f"s3://bucket/cur/{name}" for name in DATA if copy in name]} for copy in (OLD, NEW)]
MANIFESTS = {f"metadata/{MONTH}/{OLD}/cur-Manifest.json": LISTS[0], f"metadata/{MONTH}/cur-Manifest.json": LISTS[1]}


def azure_run(month, run, day, rows):
    manifest = {
        "runInfo": {"submittedTime": f"2026-12-{day}T00:00:00Z"},
        "blobs": [{"blobName": f"x/20261201-20261231/{run}/part_0.csv"}],
    }
    return {f"{month}{run}/part_0.csv": rows, f"{month}{run}/manifest.json": manifest}


EXPORTS = {
    "new copies": DATA | MANIFESTS,
    "new copies without manifests": DATA,
    "overwritten": {f"data/{MONTH}/cur-0000{n}.csv.gz": rows for n, rows in enumerate([*CHUNKS, [], []])} | {"README.md": STALE},
    "legacy": {
        f"20261201-20270101/{RUNS[0]}/cur-1.csv.zip": STALE,
        f"20261201-20270101/{RUNS[1]}/cur-1.csv.zip": CUR,
        "20261201-20270101/cur-Manifest.json": {"reportKeys": [f"cur/20261201-20270101/{RUNS[1]}/cur-1.csv.zip"]},
    },
    "Azure's runs": azure_run("20261201-20261231/", RUNS[0], 15, STALE) | azure_run("20261201-20261231/", RUNS[1], 16, CUR),
    "runs without their month": azure_run("", RUNS[0], 15, STALE) | azure_run("", RUNS[1], 16, CUR),
    "a file and its copy": {"cur.csv": CUR, "cur (1).csv": CUR},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_folder_counts_its_month_once(reconciled, tmp_path, name):
    assert reconciled(write(tmp_path, EXPORTS[name]))["totals"][0]["billed_cost"] == "181.535"


def test_a_manifest_or_the_files_can_be_given(reconciled, tmp_path):
    folder = write(tmp_path, DATA | MANIFESTS)
    for paths in ([folder / "metadata" / MONTH / "cur-Manifest.json"], folder.rglob("*.gz")):
        assert reconciled(*paths)["totals"][0]["billed_cost"] == "181.535"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (dict(list(DATA.items())[:2]) | MANIFESTS, "cur-00002.csv.gz, which is not among the files"),
        ({name: rows for name, rows in DATA.items() if name != f"data/{MONTH}/{NEW}/cur-00001.csv.gz"} | MANIFESTS, "not among"),
        ({f"20261201-20261231/costs_{run}.csv": CUR for run in RUNS}, "two copies of one month"),
        ({"notes.md": CUR}, "has no CSV, JSON or Parquet files"),
    ],
)
def test_a_folder_that_cannot_be_trusted_is_refused(reconciled, tmp_path, files, message):
    assert message in reconciled(write(tmp_path, files), status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(as_csv(CUR).encode())[:-20], "cut short"),
        (zipped(as_csv(CUR))[:-20], "cut short"),
        (as_csv(CUR)[:-10], "line 13: a quote is never closed"),
        (as_csv(CUR).replace("0.48", "lots"), "line 5: 'lots' is not a number"),
        (as_csv(CUR).replace("unblended_cost", "money"), "nearest to the layout `aws-cur`, which needs line_item_unblended_cost"),
        (as_csv(CUR).splitlines()[0], "There is no usage or cost"),
        ("model,amount\ncafé,1".encode("cp1252"), "is not in UTF-8"),
        (b"PAR1 and no more", "cannot be read"),
        (b"%PDF-1.7", "is a PDF"),
        (BEDROCK_CALLS[0], "`spantally import` reads traces"),
        ('{"data": [{"spend": 1, ', "its JSON is cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_file_that_cannot_be_read_is_named(reconciled, content, message):
    assert message in reconciled(content, status=2)


def test_a_bill_for_another_month_says_what_it_covers(reconciled):
    assert "no rows in this period. It covers 2026-12-15." in reconciled(as_csv(CUR), month="2026-11", status=2)


def test_a_bill_from_a_pipe(books):
    command = [sys.executable, "-m", "spantally_collector", "reconcile", "/dev/stdin", "--config", books.config_file]
    assert "2 of 2" in subprocess.run(command, input=as_csv(CUR), capture_output=True, text=True, check=True).stdout


def test_users_add_layouts_words_and_names(reconciled, books, tmp_path):
    columns = {"start": "Tag", "meter": "Posten", "quantity": "Menge", "unit": "Einheit", "amount": "Cent"}
    bills = {
        "layouts": [
            {"name": "reseller", "provider": "aws.bedrock", "amount_unit": 0.01, "columns": columns},
            {"name": "renamed", "like": "aws-cur", "needs": "money", "columns": {"amount": "money"}},
        ],
        "words": {"input": ["eingabe"], "output": ["ausgabe"], "tax": ["mwst"]},
        "abbreviations": {"snt": "sonnet"},
        "models": {"nova-house": "nova-pro"},
    }
    (config := tmp_path / "config.yaml").write_text(json.dumps({"data_dir": str(books.folder / "data"), "bills": bills}))
    reseller = """Tag;Posten;Menge;Einheit;Cent
15.12.2026;Claude Snt 4.5 Eingabe;150;1K Tokens;31,5\n15.12.2026;Claude Snt 4.5 Ausgabe;10;1K Tokens;15
15.12.2026;Nova House Eingabe;1100;1K Tokens;112\n15.12.2026;MwSt;;;30"""
    result = reconciled(reseller, config=config)
    assert lines(result, "billed_tokens", "cause") == [(1_100_000, "agrees"), (160_000, "agrees"), (None, "tax")]
    assert causes(reconciled(as_csv(CUR[:6]).replace("line_item_unblended_cost", "money"), config=config)) == ["agrees"] * 2


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{name: a, like: aws_cur}", "Did you mean `aws-cur`?"),
        ("{name: a, columns: {amont: x}}", "Did you mean `amount`?"),
        ("{name: a}", "give `columns.amount`"),
    ],
)
def test_check_names_a_mistake_in_a_layout(tmp_path, layout, message):
    (tmp_path / "spantally.yaml").write_text(f"bills:\n  layouts:\n    - {layout}")
    assert message in spantally("check", cwd=tmp_path, status=2).stderr
