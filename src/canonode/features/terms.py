"""Categories, tags and words as counts of terms.

Saved vocabularies were made by these functions, so the terms that they give must never change.
"""

from __future__ import annotations

import re
import unicodedata
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from canonode.features.costs import runs_within
from canonode.tables.cells import is_text, one_array
from canonode.tables.numbers import Gaps
from canonode.tables.parsed_column import ParsedColumn, as_text, folded

MAX_TERMS = 20_000
DELIMITERS = ("|", ";", ",", "、")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no spaces between words; Hangul joins endings to them.
UNSPACED = (
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0003ffff]"
)

_UNSPACED_RUN = re.compile(f"({UNSPACED}+)")
_UNTIDY = re.compile(r"[^\S ]|  |\.$|[.,]00?$")
# A vocabulary this small keeps the terms that only one row has.
_FEW_TERMS = 100
# A binary search for one term takes about as long as hashing this many.
_SEARCH_COST = 16
_TEXT_AT_ONCE = 2**18
_NOWHERE = pa.scalar(-1, pa.int32())


class TermCounts(NamedTuple):
    """How often each row has each of the distinct `terms`."""

    counts: sparse.csr_array
    terms: pa.Array

    def rows_with_term(self) -> NDArray[np.int64]:
        return np.bincount(self.counts.indices, minlength=len(self.terms))

    def vocabulary(self) -> NDArray[Any]:
        """The commonest terms, sorted. Ties go by spelling, so that the order of rows does not matter."""
        rows = self.rows_with_term()
        is_kept = rows >= (1 if len(rows) <= _FEW_TERMS else 2)
        if len(rows) <= MAX_TERMS:
            return np.array(sorted(compress(self.terms.to_pylist(), is_kept)), dtype=object)
        ranked = pa.table({"rows": rows, "term": self.terms}).filter(is_kept)
        kept = ranked.sort_by([("rows", "descending"), ("term", "ascending")])["term"][:MAX_TERMS]
        return np.array(sorted(kept.to_pylist()), dtype=object)

    def restricted_to(self, vocabulary: NDArray[Any]) -> sparse.csr_array:
        if len(vocabulary) == len(self.terms) and vocabulary.tolist() == self.terms.to_pylist():
            return self.counts
        columns = _or_minus_one(places_in(vocabulary, self.terms))[self.counts.indices]
        return _known_entries(self.counts.data, columns, self.counts.indptr, len(vocabulary))


def places_in(vocabulary: NDArray[Any], terms: pa.Array) -> pa.Array:
    """The position of each term in a vocabulary, or null."""
    if len(terms) * _SEARCH_COST >= len(vocabulary):
        return pc.index_in(terms, pa.array(vocabulary, pa.large_string()))
    # One new node must not pay for hashing the whole vocabulary, which is sorted.
    wanted = terms.to_numpy(zero_copy_only=False)
    places = np.searchsorted(vocabulary, wanted).clip(max=len(vocabulary) - 1)
    return pa.array(places, pa.int32(), mask=vocabulary[places] != wanted)


def count_categories(column: ParsedColumn) -> TermCounts:
    return _count_labels(column.cells, np.arange(len(column.cells)), len(column.cells), column.gaps)


def count_tags(column: ParsedColumn, delimiter: str | None) -> TermCounts:
    """Tags from typed lists, or from text split at `delimiter`, or at any usual one where that is None."""
    lists = column.cells if column.is_list else split_cells(column, delimiter)
    items = one_array(lists.flatten())
    if not column.is_list:
        items = pc.utf8_trim(items, " \t\"'")
    return _count_labels(items, list_rows(lists), len(lists), column.gaps)


def count_words(column: ParsedColumn) -> TermCounts:
    """Runs of letters, marks and digits. Unspaced scripts give each character and each pair of them."""
    text = as_text(column.cells, column.gaps)
    if text.nbytes <= _TEXT_AT_ONCE:
        return _count_words(text)
    # On the way, a text takes up to a hundred times its size.
    runs = runs_within(pc.binary_length(text).fill_null(0).to_numpy(), _TEXT_AT_ONCE)
    parts = [_count_words(text[run]) for run in runs]
    terms = pa.chunked_array([part.terms for part in parts]).dictionary_encode()
    # Every chunk carries the one dictionary. A chunk without terms is dropped.
    distinct, chunks = (terms.chunks[-1].dictionary if len(terms) else parts[0].terms), iter(terms.chunks)
    for counts, own in parts:
        places = next(chunks).indices.to_numpy() if len(own) else np.zeros(0, np.int32)
        counts.resize(counts.shape[0], len(distinct))
        counts.indices[:] = places[counts.indices]
    return TermCounts(sparse.vstack([part.counts for part in parts], format="csr"), distinct)


def _count_words(text: pa.Array) -> TermCounts:
    text, breaks = folded(text), "[^a-z0-9 ]+"
    # Compiling Unicode's classes takes longer than all else that one new node needs.
    if is_unicode := pc.string_is_ascii(text).false_count:
        text = pc.replace_substring_regex(text, r"[\x{ad}\x{200c}\x{200d}\p{Me}\x{fe0f}]", "")
        breaks = r"[^\pL\pM\pN ]+"
    lists = pc.split_pattern(pc.replace_substring_regex(text, breaks, " "), " ")
    words = lists.flatten()
    if not (is_unicode and pc.match_substring_regex(text, UNSPACED).true_count):
        terms = pc.if_else(pc.equal(words, ""), None, words).dictionary_encode()
        shape = len(lists), len(terms.dictionary)
        return TermCounts(_tally(list_rows(lists), terms.indices, shape), terms.dictionary)
    words = words.dictionary_encode()
    pieces = pa.array([_terms(word) for word in words.dictionary.to_pylist()], pa.list_(pa.large_string()))
    terms = pieces.flatten().dictionary_encode()
    by_word = _tally(list_rows(lists), words.indices, (len(lists), len(pieces)))
    by_term = by_word @ _tally(list_rows(pieces), terms.indices, (len(pieces), len(terms.dictionary)))
    return TermCounts(by_term, terms.dictionary)


def split_cells(column: ParsedColumn, delimiter: str | None) -> pa.Array:
    """Split text cells, which may be in brackets like `['a', 'b']`, into lists."""
    text = pc.replace_substring_regex(
        as_text(column.cells, column.gaps), r"(?s)^(?:\[(.*)\]|\{(.*)\}|\(([^()]*)\))$", r"\1\2\3"
    )
    if delimiter is None:
        return pc.split_pattern_regex(text, f"[{''.join(DELIMITERS)}]")
    return pc.split_pattern(text, delimiter)


def list_lengths(lists: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.list_value_length(lists).fill_null(0).to_numpy(), dtype=np.int64)


def list_rows(lists: pa.Array) -> NDArray[np.int64]:
    """The row of each item of `lists.flatten()`."""
    return np.repeat(np.arange(len(lists)), list_lengths(lists))


def _count_labels(items: pa.Array, rows: NDArray[np.int64], n_rows: int, gaps: Gaps) -> TermCounts:
    if not (pa.types.is_integer(items.type) or pa.types.is_floating(items.type) or is_text(items)):
        items = as_text(items, gaps)
    spellings = items.dictionary_encode()
    labels = _label_text(spellings.dictionary, gaps)
    terms = labels.unique().drop_null()
    # A few terms in order are their own vocabulary.
    terms = terms.take(pc.array_sort_indices(terms)) if len(terms) <= _FEW_TERMS else terms
    places = pc.index_in(labels, terms).take(spellings.indices)
    return TermCounts(_tally(rows, places, (n_rows, len(terms))), terms)


def _label_text(values: pa.Array, gaps: Gaps) -> pa.Array:
    if pa.types.is_floating(values.type):
        # Arrow would write a long whole number with an exponent.
        spelled = [f"{x:.0f}" if x.is_integer() else str(x) for x in values.to_pylist()]
        values = pa.array([None if x == "nan" else x for x in spelled], pa.large_string())
    text = folded(as_text(values, gaps))
    # Compiling the patterns would be most of the work on a short column.
    if len(text) <= _FEW_TERMS and not any(_UNTIDY.search(label or "") for label in text.to_pylist()):
        return text
    text = pc.replace_substring_regex(text, r"\s+", " ")
    if pc.ends_with(text, ".").true_count:
        text = pc.replace_substring_regex(text, r"(\pL)\.$", r"\1")
    # A whole number is one label, whether a file holds it as an integer, a float or the text 12.0.
    return pc.replace_substring_regex(text, r"^(-?\d+)[.,]0{1,2}$", r"\1")


def _tally(rows: NDArray[np.int64], places: pa.Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Count the pairs of a row and a place, skipping null places. The rows must not fall."""
    columns, starts = _or_minus_one(places), np.zeros(shape[0] + 1, np.int64)
    np.bincount(rows, minlength=shape[0]).cumsum(out=starts[1:])
    return _known_entries(np.ones(len(rows), np.float32), columns, starts, shape[1])


def _or_minus_one(places: pa.Array) -> NDArray[Any]:
    return np.asarray(pc.coalesce(places, _NOWHERE) if places.null_count else places)


def _known_entries(
    values: NDArray[np.float32], columns: NDArray[Any], starts: NDArray[Any], width: int
) -> sparse.csr_array:
    """A matrix from CSR arrays, without the entries whose column is -1, and with repeats added up."""
    is_known = columns >= 0
    # SciPy widens the columns to the type of the starts.
    before = np.zeros(len(columns) + 1, np.int32 if len(columns) < 2**31 else np.int64)
    np.cumsum(is_known, out=before[1:])
    parts = values[is_known], columns[is_known], before[starts]
    counts = sparse.csr_array(parts, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _terms(word: str) -> list[str]:
    terms: list[str] = []
    for at, run in enumerate(_UNSPACED_RUN.split(word)):
        if at % 2 == 0:
            terms += [run] if run else []
            continue
        characters: list[str] = []
        for character in run:
            if characters and unicodedata.category(character).startswith("M"):
                characters[-1] += character
            else:
                characters.append(character)
        terms += characters + [left + right for left, right in pairwise(characters)]
    return terms
