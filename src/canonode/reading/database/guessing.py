"""Completes a schema with the keys and kinds that nothing declares, and notes each guess."""

from __future__ import annotations

import pyarrow as pa

from canonode.errors import InputError
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_finding import KeyFinder
from canonode.reading.database.key_names import implied_kind, table_stems
from canonode.reading.database.key_values import is_distinct, key_values
from canonode.reading.database.schema import Place, Schema
from canonode.tables.table import Table
from canonode.wording import listed

# An id with fewer values, such as a "type_id", serves better as a category than as a kind of node.
_FEWEST_IMPLIED = 20
_REMEDY = "--key TABLE.COLUMN=TABLE.COLUMN (keys= in Python)"


def complete(schema: Schema, origin: str, *, relations: bool) -> None:
    """Guess the tables' keys, and the `relations` too. Tables that then stand alone are left out."""
    tables = list(schema.tables.values())
    finder, keyless = KeyFinder(tables, schema.label), [named for named in tables if not named.key]
    for named in keyless:
        named.key = finder.named_key(named) or _pointed_to(schema, named)
    firsts = {named: key for named in keyless if not named.key and (key := finder.first_key(named))}
    for named, key in firsts.items():
        named.key = key
    for named in list(firsts):
        is_given = any(key.columns == named.key for key in named.foreign_keys)
        if named.name not in schema.targets and (
            is_given or finder.borrows_key(named, list(firsts)) or finder.lists_only_some(named)
        ):
            named.key = ()
    if relations:
        _find_relations(schema, finder)
    targets = schema.targets
    for named in firsts:
        named.key = firsts[named] if named.name in targets else ()
    if relations:
        _imply_kinds(schema, finder)
    for named, first in firsts.items():
        if len(named.foreign_keys) < 2 or all(key.columns != first for key in named.foreign_keys):
            named.key = first
    for named in keyless:
        if named.key and named.name not in targets and named.foreign_keys:
            _drop_unfit_key(schema, named)
    _drop_unrelated(schema, origin)


def _pointed_to(schema: Schema, named: NamedTable) -> tuple[str, ...]:
    keys = (key for other in schema.tables.values() for key in other.foreign_keys if key.table == named.name)
    columns = (key.targets[0] for key in keys if len(key.targets) == 1)
    usable = (c for c in columns if c in named.table.names and (named.name, c) != schema.label)
    return next(((column,) for column in usable if is_distinct(named, column)), ())


def _open_columns(schema: Schema, named: NamedTable) -> list[str]:
    given = {column for key in named.foreign_keys for column in key.columns}
    return [c for c in named.table.names if c not in given and (named.name, c) not in schema.withheld]


def _find_relations(schema: Schema, finder: KeyFinder) -> None:
    for named in finder.tables:
        for given in named.foreign_keys:
            _withhold_copies(schema, finder, named, given)
    for guess in (finder.foreign_key, finder.code_key):
        for named in finder.tables:
            for column in _open_columns(schema, named):
                if (named.name, column) not in schema.withheld and (key := guess(named, column)):
                    named.foreign_keys.append(key)
                    target = (key.targets or schema.tables[key.table].key)[0]
                    schema.notes.append(f"Guessed that {named.name}.{column} points to {key.table}.{target}.")
                    _withhold_copies(schema, finder, named, key)


def _withhold_copies(schema: Schema, finder: KeyFinder, named: NamedTable, key: ForeignKey) -> None:
    """Without headers, nothing else shows that a column is only another id of the row pointed to."""
    if named.table.named:
        return
    for column, theirs in finder.copies(named, key, schema.tables[key.table], numbers=True):
        if column in _open_columns(schema, named) and (column,) != named.key:
            schema.withheld.add((named.name, column))
            schema.notes.append(
                f"Left out {named.name}.{column}, which repeats {key.table}.{theirs} of the row that "
                f"{named.name}.{key.columns[0]} points to."
            )


def _imply_kinds(schema: Schema, finder: KeyFinder) -> None:
    """An id that no table explains, as the users of ratings who are only numbers."""
    taken = [*finder.stems.values(), *table_stems(schema.ignored_tables).values()]
    implied: dict[str, list[Place]] = {}
    for named in finder.tables:
        for column in schema.free_columns(named):
            header, own = finder.headers[named.name][column], finder.stems[named.name]
            is_taken = any(map(header.fit, taken)) or own[-len(header.stem) :] == header.stem
            if (kind := implied_kind(column)) and not (
                is_taken or pa.types.is_nested(named.cells(column).type)
            ):
                implied.setdefault(kind, []).append((named.name, column))
    unexplained = []
    for kind, places in implied.items():
        owners = [schema.tables[name] for name, _ in places]
        values = [key_values(schema.tables[name], [column]) for name, column in places]
        ids = pa.chunked_array([part.dictionary for part in values]).unique()
        is_shared = len(places) > 1 or len(ids) < len(values[0]) - values[0].null_count
        is_other_end = any(not named.key and len(named.foreign_keys) == 1 for named in owners)
        names = listed([".".join(place) for place in places])
        if is_shared and (is_other_end or len(ids) >= _FEWEST_IMPLIED) and not schema.table(kind):
            cells = [pa.chunked_array([ids])]
            table = Table(origin=f"the kind {kind!r}", description="implied", names=["id"], columns=cells)
            schema.tables[kind] = NamedTable(kind, table, ("id",))
            for name, column in places:
                schema.tables[name].foreign_keys.append(ForeignKey((column,), kind))
            schema.notes.append(
                f"Guessed that the values of {names} are a kind of node, {kind!r}, that has no table."
            )
        else:
            unexplained += [f"{name}.{c}" for name, c in places if schema.tables[name].table.names[0] != c]
    if unexplained:
        schema.notes.append(f"Found no table for {listed(unexplained, 20)}. To name one, pass {_REMEDY}.")


def _drop_unfit_key(schema: Schema, named: NamedTable) -> None:
    """Nothing points to these rows, so repeats and blanks in a key that was only guessed do no harm."""
    if not is_distinct(named, column := named.key[0]):
        named.key = ()
        schema.withheld.add((named.name, column))
        schema.notes.append(f"Left out {named.name}.{column}, which is no key: it has repeats or blanks.")


def _drop_unrelated(schema: Schema, origin: str) -> None:
    targets = schema.targets
    unrelated = [name for name, named in schema.tables.items() if not (named.foreign_keys or name in targets)]
    if not targets:
        tables = listed([f"{name}: {', '.join(n.table.names[:6])}" for name, n in schema.tables.items()], 8)
        raise InputError(
            f"Found no relation between the tables of {origin} ({tables}). Name one with {_REMEDY}, or for a "
            "table of edges give that one file."
        )
    if schema.label is not None and schema.label[0] in unrelated:
        raise InputError(
            f"The label's table {schema.label[0]!r} has no other relation to the tables of {origin}. Name "
            f"one with {_REMEDY}."
        )
    if unrelated:
        schema.notes.append(f"Left out {listed(unrelated, 20)}, which no relation joins to another table.")
    for name in unrelated:
        del schema.tables[name]
