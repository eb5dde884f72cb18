"""What each table and column of a database is, from its declarations, the user's options and guesses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from canonode.errors import InputError
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_finding import guess_foreign_key, guess_key, implied_kind, key_values
from canonode.tables.options import Options, option
from canonode.tables.table import Table, folded
from canonode.tables.vocabulary import names_index
from canonode.wording import listed

# A table's name, and one of its columns.
Place = tuple[str, str]


@dataclass
class Schema:
    """`withheld` columns are neither keys nor features. Names are spelled as their tables spell them."""

    tables: dict[str, NamedTable]
    label: Place | None = None
    withheld: set[Place] = field(default_factory=set)
    roles: dict[Place, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def is_edge_table(self, named: NamedTable) -> bool:
        """It has two foreign keys and no key of its own, and nothing points to it or labels it."""
        own = {column for key in named.foreign_keys for column in key.columns}
        return (
            len(named.foreign_keys) == 2
            and (not named.key or (len(named.key) > 1 and not own.isdisjoint(named.key)))
            and named.name not in self.targets
            and not (self.label and self.label[0] == named.name)
        )

    @property
    def targets(self) -> set[str]:
        return {key.table for named in self.tables.values() for key in named.foreign_keys}

    def free_columns(self, named: NamedTable) -> list[str]:
        """Those that are no foreign key, not the key, and not withheld."""
        taken = {column for key in named.foreign_keys for column in key.columns} | set(named.key)
        # The row numbers that pandas writes would tell a sorted label.
        taken.update(filter(names_index, named.table.names[: named.table.named]))
        return [c for c in named.table.names if c not in taken and (named.name, c) not in self.withheld]

    def table(self, name: str) -> NamedTable | None:
        return next((named for named in self.tables.values() if folded(named.name) == folded(name)), None)

    def place(self, given: object, argument: str) -> Place:
        """Resolve "Table.column", or a column's name that only one table has."""
        everything = [(named.name, column) for named in self.tables.values() for column in named.table.names]
        wanted = folded(str(given))
        found = [place for place in everything if folded(".".join(place)) == wanted]
        found = found or [place for place in everything if folded(place[1]) == wanted]
        if len(found) == 1:
            return found[0]
        near = [place for place in everything if wanted.startswith(folded(place[0]) + ".")]
        problem = "could be several columns" if found else "is no column"
        raise InputError(
            f"{given!r} in {option(argument)} {problem} of the database. Give TABLE.COLUMN, one of "
            f"{listed(['.'.join(place) for place in found or near or everything], 20)}."
        )


def understand(
    origin: str, tables: Sequence[NamedTable], keys: Mapping[str, str], options: Options
) -> Schema:
    schema = Schema({named.name: named for named in tables})
    if not any(named.table.n_rows for named in tables):
        raise InputError(f"{origin} has no table with any rows. Check that it is the right database.")
    if len({folded(named.name) for named in tables}) < len(tables):
        names = [folded(named.name) for named in tables]
        twins = [named.table.origin for named in tables if names.count(folded(named.name)) > 1]
        raise InputError(f"{listed(twins)} have the same name. Rename or remove one.")
    declares_keys = any(named.foreign_keys for named in tables)
    for name in options.ignore:
        if (named := schema.table(str(name))) is not None:
            del schema.tables[named.name]
        else:
            schema.withheld.add(schema.place(name, "ignore"))
    if options.label is not None:
        schema.label = schema.place(options.label, "label")
        schema.withheld.add(schema.label)
    schema.roles = {schema.place(column, "roles"): role for column, role in options.roles}
    for named in schema.tables.values():
        _keep_declared(schema, named)
    for own, target in keys.items():
        (name, column), (other, key) = schema.place(own, "keys"), schema.place(target, "keys")
        named = schema.tables[name]
        if (name, column) == (other, key):
            named.key = (key,)
        elif (name, column) not in schema.withheld:
            named.foreign_keys = [old for old in named.foreign_keys if column not in old.columns]
            named.foreign_keys.append(ForeignKey((column,), other, (key,)))
            schema.tables[other].key = schema.tables[other].key or (key,)
    _guess(schema, relations=not declares_keys, absent={folded(str(name)) for name in options.ignore})
    _drop_unrelated(schema, origin)
    return schema


def _keep_declared(schema: Schema, named: NamedTable) -> None:
    """Spell the declared keys as the tables do, and drop those that lead to nothing or are withheld."""

    def spelled(owner: NamedTable, columns: Sequence[str]) -> tuple[str, ...]:
        names = {folded(name): name for name in owner.table.names}
        return tuple(names.get(folded(column), column) for column in columns)

    named.key, kept = spelled(named, named.key), []
    if schema.label is not None and schema.label[0] == named.name and schema.label[1] in named.key:
        named.key = ()
    for key in named.foreign_keys:
        columns, other = spelled(named, key.columns), schema.table(key.table)
        if other is None:
            schema.withheld.update((named.name, column) for column in columns)
        elif schema.withheld.isdisjoint((named.name, column) for column in columns):
            kept.append(ForeignKey(columns, other.name, spelled(other, key.targets)))
    named.foreign_keys = list(dict.fromkeys(kept))


def _guess(schema: Schema, *, relations: bool, absent: set[str]) -> None:
    tables = list(schema.tables.values())
    for named in tables:
        if not named.key and (key := guess_key(named, tables)) and (named.name, key[0]) != schema.label:
            named.key = key
    for named in tables if relations else ():
        given = {column for key in named.foreign_keys for column in key.columns}
        for column in named.table.names:
            if column in given or (named.name, column) in schema.withheld:
                continue
            if (found := guess_foreign_key(named, column, tables)) is not None:
                named.foreign_keys.append(found)
                target = f"{found.table}.{schema.tables[found.table].key[0]}"
                schema.notes.append(f"Guessed that {named.name}.{column} points to {target}.")
    # A table of events whose other end has no table, as ratings whose users are only numbers.
    events = [named for named in tables if relations and not named.key and len(named.foreign_keys) == 1]
    implied: dict[str, list[Place]] = {}
    for named in events:
        for column in schema.free_columns(named):
            kind = implied_kind(column)
            if kind and not schema.table(kind) and absent.isdisjoint({kind, kind + "s"}):
                implied.setdefault(kind, []).append((named.name, column))
    for kind, places in implied.items():
        _add_implied(schema, kind, places)


def _add_implied(schema: Schema, kind: str, places: list[Place]) -> None:
    values = [key_values(schema.tables[name].table, [column]) for name, column in places]
    ids = pa.chunked_array([pa.chunked_array(values).drop_null().unique()])
    table = Table(origin=f"the kind {kind!r}", description="implied", names=["id"], columns=[ids])
    schema.tables[kind] = NamedTable(kind, table, ("id",))
    for name, column in places:
        schema.tables[name].foreign_keys.append(ForeignKey((column,), kind))
    shown = listed([".".join(place) for place in places])
    schema.notes.append(
        f"Guessed that the values of {shown} are a kind of node, {kind!r}, that has no table."
    )


def _drop_unrelated(schema: Schema, origin: str) -> None:
    targets = schema.targets
    unrelated = [name for name, named in schema.tables.items() if not (named.foreign_keys or name in targets)]
    if not targets:
        tables = listed([f"{name}: {', '.join(n.table.names[:6])}" for name, n in schema.tables.items()], 8)
        raise InputError(
            f"Found no relation between the tables of {origin} ({tables}). Name one with "
            "--key TABLE.COLUMN=TABLE.COLUMN (keys= in Python), or for a table of edges give that one file."
        )
    if schema.label is not None and schema.label[0] in unrelated:
        raise InputError(
            f"The label's table {schema.label[0]!r} has no other relation to the tables of {origin}. Name "
            "one with --key TABLE.COLUMN=TABLE.COLUMN (keys= in Python)."
        )
    if unrelated:
        schema.notes.append(f"Left out {listed(unrelated, 20)}, which no relation joins to another table.")
    for name in unrelated:
        del schema.tables[name]
