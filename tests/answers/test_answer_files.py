import csv

import pyarrow as pa
import pytest
from pyarrow import parquet

from canonode import InputError
from canonode.answers.answer_files import write_table

AWKWARD = ["007", "-5", "=1+1", "a;=b", 'say "hi",\tthen\nleave', " padded", None]


@pytest.mark.parametrize(("ending", "delimiter"), [("csv", ","), ("TSV", "\t")])
def test_text_is_whole_and_never_a_formula(tmp_path, ending, delimiter):
    table = pa.table({"=name,": AWKWARD, "score": [-0.5] * 7, "tags": [["a"]] * 7})
    write_table(path := tmp_path / f"out.{ending}", table)
    with path.open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["'=name,", "score", "tags"]
    assert rows == [[text, "-0.5", "['a']"] for text in ["007", "-5", "'=1+1", *AWKWARD[3:6], ""]]
    assert '"a;=b"' in path.read_text()


def test_plain_text_has_no_quotes_and_an_empty_table_keeps_its_header(tmp_path):
    table = pa.table({"id": ["a"], "n": pa.array([2**64 - 1], pa.uint64())})
    for rows, expected in [(table, "id,n\na,18446744073709551615\n"), (table[:0], "id,n\n")]:
        write_table(tmp_path / "out.csv", rows)
        assert (tmp_path / "out.csv").read_text() == expected


def test_parquet_keeps_values_types_and_metadata(tmp_path):
    table = pa.table({"id": AWKWARD, "n": pa.array(range(7), pa.int32())}, metadata={"version": "1"})
    write_table(tmp_path / "out.parquet", table)
    assert parquet.read_table(tmp_path / "out.parquet").equals(table, check_metadata=True)
    with pytest.raises(InputError, match=r"\.parquet, \.csv, \.tsv"):
        write_table(tmp_path / "out.npz", table)
