"""What each table and column of a database is, from its declarations and the user's options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from canonode.errors import InputError
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.joined_columns import column_field
from canonode.tables.cells import plain
from canonode.tables.options import Options, option
from canonode.tables.remembered import without_lost_columns
from canonode.tables.table import folded
from canonode.tables.vocabulary import names_index
from canonode.wording import listed

# A table's name, and one of its columns.
Place = tuple[str, str]


@dataclass
class Schema:
    """Names are spelled as their tables spell them.

    Attributes:
        withheld: The columns that nothing may use, such as the label.
        unused: The columns that make no features, but which an option may name.
        details: For a table, the columns with its edges' "time", "weight" and "relation".
        keeps_order: Whether the kinds of node come in the order of `tables`.
    """

    tables: dict[str, NamedTable]
    label: Place | None = None
    withheld: set[Place] = field(default_factory=set)
    unused: set[Place] = field(default_factory=set)
    ignored_tables: list[str] = field(default_factory=list)
    roles: dict[Place, str] = field(default_factory=dict)
    details: dict[str, dict[str, str]] = field(default_factory=dict)
    keeps_order: bool = False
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
        """Those that make features."""
        taken = {column for key in named.foreign_keys for column in key.columns} | set(named.key)
        # The row numbers that pandas writes would tell a sorted label.
        taken.update(filter(names_index, named.table.names[: named.table.named]))
        taken.update(column for name, column in self.withheld | self.unused if name == named.name)
        return [column for column in named.table.names if column not in taken]

    def cells(self, named: NamedTable) -> pa.Table | None:
        """The free columns as a graph holds them, but for those that are sparse matrices."""
        fields, columns = [], []
        for column in self.free_columns(named):
            if column not in named.matrices:
                columns.append(plain(named.cells(column)))
                decimal = named.table.decimals.get(named.table.names.index(column))
                role, gaps = self.roles.get((named.name, column)), named.table.gaps
                fields.append(column_field(f"{named.name}.{column}", columns[-1].type, decimal, role, gaps))
        return pa.table(columns, schema=pa.schema(fields)) if columns else None

    def table(self, name: str) -> NamedTable | None:
        return next((named for named in self.tables.values() if folded(named.name) == folded(name)), None)

    def places(self, given: object) -> list[Place]:
        """What "Table.column", "Table.position" or a column's name alone could mean."""
        wanted, by_place, by_position, by_name = folded(str(given)), [], [], []
        for named in self.tables.values():
            for position, column in enumerate(named.table.names):
                by_place += [(named.name, column)] * (wanted == folded(f"{named.name}.{column}"))
                by_position += [(named.name, column)] * (wanted == folded(f"{named.name}.{position}"))
                by_name += [(named.name, column)] * (wanted == folded(column))
        return by_place or by_position or by_name

    def place(self, given: object, argument: str) -> Place:
        if len(found := self.places(given)) == 1:
            return found[0]
        everything = [(named.name, column) for named in self.tables.values() for column in named.table.names]
        near = [place for place in everything if folded(str(given)).startswith(folded(place[0]) + ".")]
        problem = "could be several columns" if found else "is no column"
        raise InputError(
            f"{given!r} in {option(argument)} {problem} of the database. Give TABLE.COLUMN, one of "
            f"{listed(['.'.join(place) for place in found or near or everything], 20)}."
        )


def declared_schema(
    origin: str, tables: Sequence[NamedTable], keys: Mapping[str, str], options: Options
) -> Schema:
    schema = Schema({named.name: named for named in tables})
    uses = Counter(folded(named.name) for named in tables)
    if twins := [named.table.origin for named in tables if uses[folded(named.name)] > 1]:
        raise InputError(f"{listed(twins)} have the same name. Rename or remove one.")
    options = without_lost_columns(options, lambda name: schema.places(name) or schema.table(str(name)))
    for name in options.ignore:
        if (named := schema.table(str(name))) is not None:
            schema.ignored_tables.append(named.name)
        else:
            schema.withheld.add(schema.place(name, "ignore"))
    schema.tables = {name: one for name, one in schema.tables.items() if name not in schema.ignored_tables}
    if not any(named.table.n_rows for named in schema.tables.values()):
        raise InputError(f"{origin} has no table with any rows. Check that it is the right database.")
    if options.label is not None:
        schema.label = schema.place(options.label, "label")
        schema.withheld.add(schema.label)
    schema.roles = {schema.place(column, "roles"): role for column, role in options.roles}
    for named in schema.tables.values():
        named.table.gaps = options.gaps
        _keep_declared(schema, named)
    for own, target in keys.items():
        (name, column), (other, key) = schema.place(own, "keys"), schema.place(target, "keys")
        named = schema.tables[name]
        if (name, column) == (other, key):
            named.key = (key,)
        elif (name, column) not in schema.withheld:
            named.foreign_keys = [old for old in named.foreign_keys if column not in old.columns]
            named.foreign_keys.append(ForeignKey((column,), other, (key,)))
    return schema


def name_details(schema: Schema, options: Options) -> None:
    """Resolve the edge options. A name alone means that column in every table whose rows make edges."""
    options = without_lost_columns(options, schema.places)
    is_off = options.weight is False or (str(options.weight).lower() == "none" and not schema.places("none"))
    for name in ("time", "weight", "relation"):
        if (given := getattr(options, name)) is None or (name == "weight" and is_off):
            continue
        found = schema.places(given) or [schema.place(given, name)]
        if not (places := [place for place in found if schema.tables[place[0]].foreign_keys]):
            raise InputError(
                f"{given!r} in {option(name)} is a column of {found[0][0]!r}, whose rows point to no others "
                "and so make no edges. Name a column of a table with a foreign key."
            )
        if schema.withheld.issuperset(places):
            raise InputError(
                f"{given!r} in {option(name)} is also the label or ignored. Drop one of the two."
            )
        for table, column in places:
            if (table, column) not in schema.withheld:
                schema.details.setdefault(table, {})[name] = column
                if schema.is_edge_table(schema.tables[table]):
                    schema.unused.add((table, column))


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
