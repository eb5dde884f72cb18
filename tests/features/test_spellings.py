"""The quick tests on a column's distinct cells never rule out what a reader would read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.features.number_lists import read_number_lists
from canonode.features.spellings import Spellings, reads_as_number
from canonode.tables.dates import both_readings, may_be_date
from canonode.tables.parsed_column import YES_AND_NO, ParsedColumn, read_numbers

PIECES = [
    *("1", "12", "345", "2024", "01", ".", ",", " ", "-", "/", ":30", "e5", "%", "$", "€", "usd", "(", ")"),
    *("１", "٢", "Inf", "Mar", "T10", "2024-02-03", "3/4/21", " days ", "na", "x", ";", "|", "[", "]", "'"),
]


def column(cells):
    return ParsedColumn("x", pa.array(cells, pa.large_string()), None)


def random_cells(count):
    rng = np.random.default_rng(0)
    return sorted({"".join(rng.choice(PIECES, rng.integers(1, 5))) for _ in range(count)})


def test_every_number_passes():
    cells = column(random_cells(3000))
    for mark in ".,":
        read = pc.filter(cells.cells, ~np.isnan(read_numbers(cells, mark))).to_pylist()
        assert len(read) > 100
        assert [cell for cell in read if not reads_as_number(cell)] == []
    assert all(reads_as_number(f" {word.title()}.") for word in YES_AND_NO)
    assert not any(map(reads_as_number, ["red", "18-24", "level_3", "0/1"]))


def test_every_date_passes():
    cells = column(random_cells(3000))
    read = pc.filter(cells.cells, ~np.isnan(np.fmax(*both_readings(cells)))).to_pylist()
    assert len(read) > 10
    assert all(map(may_be_date, [*read, "2024-02-03T10", "2024-02-03 10Z"]))
    assert not any(map(may_be_date, ["March", "18-24", "level_3"]))


def test_every_list_of_numbers_passes():
    for cell in ("1 2", "[1.5, NaN]", "1,5;2,5", "(NA, inf, 1e5)", "$1|usd2", "{1,2}", "\u00a0[1 2]"):
        assert read_number_lists(column([cell])).lengths[0] > 1
        assert Spellings(column([cell]).cells).may_be_number_lists(None), cell
    assert not Spellings(column(["1 2", "2 rooms"]).cells).may_be_number_lists(None)
