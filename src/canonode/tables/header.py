"""Where a table starts, and whether its first row is a header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from canonode.tables.cells import is_text
from canonode.tables.numbers import is_missing, is_numeric
from canonode.tables.options import Options, option
from canonode.tables.table import Sheet, Table, folded
from canonode.tables.text.dialect import Record
from canonode.tables.totals import without_totals
from canonode.tables.vocabulary import is_plain_header, named_ends, names_node, names_relation, words
from canonode.wording import listed

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20

FirstRows = Sequence[Sequence[str]]
# Says which of some ids occur in the other inputs.
Known = Callable[[list[str]], set[str]]


def usual_width(records: Sequence[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (width > 1 and counts[width] * 4 > len(records), counts[width]))


def count_titles(records: Sequence[Record], spaced: bool = False) -> int:
    """How many rows at the top are a title or other prose, rather than the header or data."""
    rows, width = [record.cells for record in records], usual_width(records)
    if _gives_size(rows):
        return 1
    titles = 0
    for number, row in enumerate(rows[: min(_MAX_TITLE_ROWS, len(rows) - 1)]):
        filled = [cell for cell in row if cell]
        below = rows[number + 1 :]
        may_head = is_plain_header(row) and not (spaced and len(row) > width + 1)
        if may_head and (len(row) == width or not any(map(is_plain_header, below[:3]))):
            return number
        if all(map(is_numeric, filled)) or any(row[0] in later[:2] for later in below if row[0]):
            break
        if spaced and 2 * len(set(row).intersection(cell for later in below for cell in later)) > len(row):
            break
        is_wordy = len(" ".join(filled).split()) > max(len(filled), 2) or row[0].startswith(("#", "%"))
        is_set_apart = records[number + 1].line > records[number].line + 1
        heads_below = is_plain_header(below[0]) or _heads_numbers(below, every=True)
        if len(row) != width:
            is_title = len(filled) == 1 or spaced or is_wordy or is_set_apart or heads_below
        elif row[0] and len(filled) * 2 <= width:
            # A long name with blank values is a row like the named one below it.
            is_like_next = not is_numeric(below[0][0]) and any(map(is_numeric, below[0]))
            is_title = (is_wordy and not is_like_next) or is_set_apart or heads_below
        else:
            is_title = is_set_apart and heads_below
        if is_title and titles == number:
            titles += 1
        elif not (is_wordy or spaced or len(filled) < width or is_plain_header(below[0])):
            break
    return titles


def _gives_size(rows: FirstRows) -> bool:
    """Whether the first row counts the nodes and the edges, as "5 5 4" and "5 4" do."""
    first, body = rows[0], rows[1:]
    ends = [cell for row in body for cell in row[:2]]
    widths = set(map(len, body))
    is_counts = len(first) <= 3 and all(map(str.isdecimal, [*first, *ends]))
    if not is_counts or len(body) < 2 or widths not in ({2}, {3}):
        return False
    sizes, largest = list(map(float, first)), max(map(float, ends))
    counts_rows = sizes[-1] == len(body) or sizes[-1] > len(body) == SAMPLE_ROWS - 1
    if len(first) == 1:
        return counts_rows or sizes[0] >= largest
    is_apart = len(first) not in widths or (len(first) == 3 and sizes[0] == sizes[1])
    return is_apart and counts_rows and max(sizes[:-1]) >= largest


def edge_table(sheet: Sheet | Table, options: Options, known: Known) -> Table:
    """Settle the header of an edge table. In doubt the first row is an edge, and a note says so."""
    if isinstance(sheet, Table):
        return sheet
    if options.header is not None:
        return without_totals(_as_told(sheet, options.header), None)
    guess = _has_edge_header(sheet, options, known)
    table = sheet.build(bool(guess))
    # In the shape of an edge, only the exact count of many rows shows a line of counts.
    counts = [[*sheet.rows[0][:1], "0", sheet.rows[0][-1]], *(row[:2] for row in sheet.rows[1:])]
    if table.n_rows > 10 and sheet.rows[0][1:] == [str(table.n_rows - 1)] and _gives_size(counts):
        table.notes.append(f"{table.at(0)}: skipped the counts of nodes and edges. If not, pass --no-header.")
        place = table.place
        table.columns, table.place = [column[1:] for column in table.columns], lambda row: place(row + 1)
    if guess is None:
        table.notes.append(
            f"{table.origin}: took the first row ({listed(sheet.rows[0])}) for an edge. If it is a header, "
            f"pass {option('header', True)}."
        )
    return without_totals(table, None)


def layout_table(sheet: Sheet | Table, options: Options) -> Table:
    """Settle the header of a matrix, or of lists. It is a row of different names, unlike those below."""
    if isinstance(sheet, Table) or options.header is not None:
        return sheet if isinstance(sheet, Table) else sheet.build(bool(options.header))
    (corner, *names), body = sheet.rows[0], sheet.rows[1:]
    is_numbered = _is_numbered(sheet.rows[0]) and len(names) > 2 and len(body) > 1
    names_rows = names_node(corner) and not re.search(r"\d", corner)
    if options.layout in ("lists", "baskets"):
        is_new = {corner, *names}.isdisjoint(cell for row in body for cell in row if cell)
        counts = [re.sub(r"^[^\W\d]+[ _]?(?=\d+$)", "", name) for name in names if not name.isdecimal()]
        is_series = len(counts) > 1 and (_is_numbered(counts, 1) or _is_numbered(counts, 2))
        is_words = not any(map(is_numeric, sheet.rows[0])) and all(is_numeric(row[0]) for row in body)
        is_pandas = is_numbered and {len(row) for row in body} == {len(names) + 1} and "" in map(min, body)
        return sheet.build(bool(body) and (is_pandas or (is_new and (names_rows or is_series or is_words))))
    is_above_numbers = bool(body) and not is_numeric(corner) and (not corner or is_numeric(body[0][0]))
    entries = ("na", "nan", "x", "true", "false")
    has_words = any(not is_numeric(name) and name.lower() not in entries for name in names)
    is_header = has_words or names_rows or (is_numbered and len(body) > 1)
    if options.layout is None and has_words and corner:
        is_header = is_plain_header(sheet.rows[0]) or _heads_numbers(sheet.rows, every=False)
    is_header |= is_above_numbers
    return sheet.build(is_header and (has_words or (all(names) and len(set(names)) == len(names))))


def node_table(sheet: Sheet | Table, options: Options, known: Known) -> Table:
    """Settle the header of a node table."""
    if isinstance(sheet, Table):
        return sheet
    if options.header is not None:
        # One header=False may be meant for the edges alone: a column asked for by name shows that.
        table = _as_told(sheet, options.header or _holds_asked_name(sheet.rows, options))
    else:
        guess = _has_node_header(sheet.rows, options, known)
        table = sheet.build(guess is not False)
        if guess is None:
            table.notes.append(
                f"{table.origin}: took the first row ({listed(sheet.rows[0])}) for a header. If it is a "
                f"node, pass {option('header', False)}."
            )
    return without_totals(table, known)


def _as_told(sheet: Sheet, header: bool) -> Table:
    table = sheet.build(header)
    first = sheet.rows[0]
    if not header and is_plain_header(first):
        table.notes.append(f"{table.origin}: read the first row ({listed(first)}) as data, as asked.")
    elif header and all(map(is_numeric, first)):
        table.notes.append(f"{table.origin}: read the first row ({listed(first)}) as a header, as asked.")
    return table


def _has_edge_header(sheet: Sheet, options: Options, known: Known) -> bool | None:
    first, body = sheet.rows[0], [row for row in sheet.rows[1:] if row != sheet.rows[0]]
    if _holds_asked_name(sheet.rows, options) or _heads_relations(first, body, options):
        return True
    if not first[0] or len(first) < 2:
        return len(first) > 2
    # Pandas numbers the columns that have no names.
    has_words = len(body) > 1 and any(not any(is_numeric(row[i]) for row in body) for i in (0, 1))
    if has_words and _is_numbered(first):
        return True
    ends, others = list(first[:2]), [cell for row in body for cell in row[:2]]
    if any(map(is_numeric, ends)) or is_missing(pa.array(ends)).true_count:
        return False
    says_ends = is_plain_header(first) and named_ends(ends)[0] is not None
    if (says_ends or _heads_numbers(sheet.rows, every=True)) and not set(ends) <= set(others):
        return True
    if set(ends) & set(others):
        return False
    shapes = {_shape(cell) for cell in others if re.search(r"\d", cell)}
    if any(_shape(cell) in shapes for cell in ends):
        return None if re.fullmatch(r"(\D+)1\|(\1)2", "|".join(ends)) else False
    if is_plain_header(first):
        return True
    if known(ends):
        return False
    if any(pc.any(pc.is_in(c, pa.array(ends))).as_py() for c in sheet.build(True).columns[:2] if is_text(c)):
        return False
    are_headers = names_node(first[0]) and any(map(names_node, first[1:3]))
    if are_headers and sum(map(names_node, others)) * 2 <= len(others):
        return True
    if len(body) >= 2 and _stands_out(ends, others):
        return True
    return True if others and len(known(others)) > 0.9 * len(set(others)) else None


def _has_node_header(rows: FirstRows, options: Options, known: Known) -> bool | None:
    first, body = rows[0], rows[1:]
    if _holds_asked_name(rows, options):
        return True
    if options.node_id == "row":
        if any(map(is_numeric, first)) and not _heads_numbers(rows, every=False):
            return _is_numbered(first) and (len(first) > 3 or "." in "".join(map("".join, body[:3])))
        known = lambda _: set()  # noqa: E731
    columns = [set(cells) for cells in zip(*body, strict=True)] or [set() for _ in first]
    found = known(list(set(first).union(*columns)))
    position = max(range(len(first)), key=lambda i: len((columns[i] | {first[i]}) & found))
    if first[position] in found:
        return _is_numbered(first) and first[position] in columns[position]
    if not first[position] or is_plain_header(first) or _heads_numbers(rows, every=False):
        return True
    if is_numeric(first[position]) or _shape(first[position]) in set(map(_shape, columns[position])):
        return False
    if names_node(first[position]):
        return True
    is_like_data = (
        cell in column or is_numeric(cell) for cell, column in zip(first, columns, strict=True) if cell
    )
    return False if any(is_like_data) else None


def _is_numbered(row: Sequence[str], start: int = 0) -> bool:
    return list(row) == [str(start + i) for i in range(len(row))]


def _holds_asked_name(rows: FirstRows, options: Options) -> bool:
    return not {folded(name) for name in options.headers}.isdisjoint(map(folded, rows[0]))


def _heads_relations(first: Sequence[str], body: FirstRows, options: Options) -> bool:
    """Whether the column that was given by its position as the relation starts with a word for that."""
    asked = [cell for i, cell in enumerate(first) if str(options.relation) in (str(i), str(i - len(first)))]
    if not (asked and asked[0].isalpha() and names_relation(asked[0])) or any(map(is_numeric, first)):
        return False
    return set(first).isdisjoint(cell for row in body for cell in row)


def _heads_numbers(rows: FirstRows, every: bool) -> bool:
    """Whether the first row has a name above a column of numbers; with `every`, and no number at all."""
    first, body = rows[0], [row for row in rows[1:31] if len(row) == len(rows[0])]
    if every and any(map(is_numeric, first)):
        return False
    for position, cell in enumerate(first):
        if not is_numeric(cell) and any(is_numeric(row[position]) for row in body):
            gaps = is_missing(pa.array([cell, *(row[position] for row in body)])).to_pylist()
            below = [row[position] for row, gap in zip(body, gaps[1:], strict=True) if not gap]
            if not gaps[0] and sum(map(is_numeric, below)) >= 0.8 * len(below):
                return True
    return False


def _stands_out(ends: list[str], others: list[str]) -> bool:
    """Whether two cells differ in form from all of the ids below them."""
    stems = [[word for word in words(cell) if len(word) > 1] for cell in ends]
    if stems[0] and stems[0] == stems[1] and not any(stems[0][0] in cell.casefold() for cell in others):
        return True
    return any(
        all(re.search(mark, cell) for cell in others) and not re.search(mark, "".join(ends))
        for mark in (r"\d", "@", "/")
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
