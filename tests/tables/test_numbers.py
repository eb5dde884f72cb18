import math
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonode import read_graph
from canonode.tables.numbers import decimal_mark, is_missing, is_numeric, parse_numbers


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1 234,5", None, 1234.5),
        ("1\u202f234", None, 1234),
        ("1’234.5", None, 1234.5),
        ("12,34,567", None, 1234567),
        ("1,234", None, 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0,125", None, 0.125),
        ("−3", None, -3),
        ("+1,5E3", None, 1500),
        ("($1,200.50)", None, -1200.5),
        ("12,5 €", None, 12.5),
        ("5%", None, 0.05),
        ("１２", None, 12),
        (" 7 ", None, 7),
        ("5.", None, 5),
        ("-inf", None, -math.inf),
        ("1,5", ".", None),
        ("1,2,3", None, None),
        ("2020-01-02", None, None),
        ("NaN", None, None),
        ("N/A", None, None),
        ("", None, None),
    ],
)
def test_a_cell_parses_alike_alone_and_beside_a_gap(cell, decimal, value):
    assert parse_numbers(pa.array([cell]), decimal).to_pylist() == [value]
    assert parse_numbers(pa.chunked_array([[cell], ["?", None]]), decimal).to_pylist() == [value, None, None]


def test_one_clear_cell_settles_the_ambiguous_ones():
    assert parse_numbers(pa.array(["1,250", "0,5"]), None).to_pylist() == [1.25, 0.5]
    assert parse_numbers(pa.array(["1,250", "0.5"]), None).to_pylist() == [1250, 0.5]
    assert decimal_mark(pa.array(["1,250", "7"])) is None


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1))
def test_formatted_numbers_come_back(cents):
    values = [cent / 100 for cent in cents]
    english = [f"{value:,.2f}" for value in values]
    german = [cell.translate(str.maketrans(",.", ".,")) for cell in english]
    assert parse_numbers(pa.array(english), None).to_pylist() == values
    assert parse_numbers(pa.array(german), None).to_pylist() == values


def test_typed_columns():
    assert parse_numbers(pa.array([2**64 - 1], pa.uint64()), None).to_pylist() == [2.0**64]
    assert parse_numbers(pa.array([1.5, math.nan]), ",").to_pylist() == [1.5, None]
    assert parse_numbers(pa.array([[1]]), None).to_pylist() == [None]


def test_gaps():
    cells = pa.array([None, " ", "N/A", "nan", "NULL", "-", "?", "#DIV/0!", "0", "Nancy"])
    assert is_missing(cells).to_pylist() == [True] * 8 + [False] * 2
    assert is_missing(pa.array([math.nan, None, 0.0])).to_pylist() == [True, True, False]


@given(
    st.lists(st.sampled_from([*"017.,'’_ \u00a0-−+()%eE$¥€٣", "250", "CHF", "R$"]), max_size=6).map("".join)
)
def test_every_number_counts_as_numeric_in_finding_a_header(cell):
    is_number = any(parse_numbers(pa.array([cell]), mark)[0].is_valid for mark in ".,")
    assert is_numeric(cell) or not is_number


def test_dates_and_times_are_numeric_and_names_are_not():
    assert all(map(is_numeric, ["2024-03-01", "1/3/24 10:30", "10.0.0.1", "$10-20"]))
    assert not any(map(is_numeric, ["", "-", "inf", "v0", "e5", "12 kg", "usd"]))


def test_every_currency_sign_and_kind_of_space_is_dropped():
    for kind, form in (("Sc", "{}1250"), ("Zs", "1{}250")):
        cells = [form.format(sign) for sign in map(chr, range(2**16)) if unicodedata.category(sign) == kind]
        assert set(parse_numbers(pa.array(cells), ".").to_pylist()) == {1250}


@pytest.mark.parametrize("amount", ["¥1250", "CHF 1’250", "1_250"])
def test_a_name_above_any_kind_of_number_is_a_header(amount, write, edges_of):
    graph = read_graph(write(f"wer,wen,betrag\nann,bo,{amount}\nbo,cy,{amount}\n"), weight=2)
    assert edges_of(graph) == {("ann", "bo"): 1250, ("bo", "cy"): 1250}
