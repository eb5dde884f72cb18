"""Databases in the shapes of well-known ones, whose keys have to be found from names and values."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import canonode as cn
from canonode.graph.record import listed_edges

# A table is its name, its rows and its columns: `key*` counts the rows, `key$` is a distinct code, `a>b`
# draws from the keys of b, `a=b` has each of them once, `a#n` draws from n numbers, and `a@` is a word.
SCHEMAS = {
    "northwind": """
        Customers 30 CustomerID$ CompanyName$ Country@
        Employees 9 EmployeeID* ReportsTo>Employees
        Orders 60 OrderID* CustomerID>Customers EmployeeID>Employees Freight#9 ShipCountry@
        Order_Details 99 OrderID>Orders ProductID>Products Quantity#9
        Products 20 ProductID* SupplierID>Suppliers CategoryID>Categories UnitsOnOrder#9
        Suppliers 8 SupplierID* Country@
        Categories 4 CategoryID* CategoryName$""",
    "sakila": """
        actor 20 actor_id* first_name@
        film 30 film_id* language_id>language original_language_id>language rating@
        film_actor 80 actor_id>actor film_id>film
        film_text 30 film_id=film title$
        language 3 language_id* name$
        address 9 address_id* address$
        staff 2 staff_id* address_id>address store_id>store
        store 2 store_id* manager_staff_id=staff address_id>address
        inventory 50 inventory_id* film_id>film store_id>store""",
    "olist": """
        olist_customers_dataset 40 customer_id$ customer_unique_id$ customer_zip_code_prefix#9
        olist_orders_dataset 40 order_id$ customer_id=olist_customers_dataset order_status@
        olist_order_items_dataset 70 order_id>olist_orders_dataset order_item_id#3 \
            product_id>olist_products_dataset seller_id>olist_sellers_dataset
        olist_order_payments_dataset 40 order_id=olist_orders_dataset payment_sequential#2
        olist_order_reviews_dataset 40 review_id#300 order_id>olist_orders_dataset review_score#5
        olist_products_dataset 25 product_id$ product_category_name>product_category_name_translation
        olist_sellers_dataset 9 seller_id$ seller_city@
        product_category_name_translation 5 product_category_name$ product_category_name_english$""",
    "stack_exchange": """
        Users 30 Id* AccountId* Reputation#20
        Posts 60 Id* PostTypeId#2 ParentId>Posts OwnerUserId>Users LastEditorUserId>Users CommentCount#5
        Comments 80 Id* PostId>Posts UserId>Users Score#5
        PostLinks 20 Id* PostId>Posts RelatedPostId>Posts LinkTypeId#2
        Votes 90 id* postid>Posts bountyuserid>Users""",
    "formula_1": """
        circuits 8 circuitId* circuitRef$
        races 20 raceId* year#3 round#9 circuitId>circuits
        drivers 25 driverId* driverRef$ number#99 code$
        status 6 statusId* status$
        results 90 resultId* raceId>races driverId>drivers number#20 grid#20 statusId>status
        sprint_results 30 resultId* raceId>races driverId>drivers statusId>status
        qualifying 50 qualifyId* raceId>races driverId>drivers number#20
        driver_standings 50 driverStandingsId* raceId>races driverId>drivers wins#3
        lap_times 99 raceId>races driverId>drivers lap#20""",
    "instacart": """
        aisles 6 aisle_id* aisle$
        products 30 product_id* product_name$ aisle_id>aisles
        orders 90 order_id* user_id#30 order_number#9 order_dow#7
        order_products__prior 99 order_id>orders product_id>products add_to_cart_order#5
        order_products__train 20 order_id>orders product_id>products add_to_cart_order#5""",
    "tpc_h": """
        region 5 r_regionkey* r_name$
        nation 25 n_nationkey* n_name$ n_regionkey>region
        customer 30 c_custkey* c_name$ c_nationkey>nation
        supplier 10 s_suppkey* s_nationkey>nation
        part 20 p_partkey* p_size#9
        partsupp 60 ps_partkey>part ps_suppkey>supplier ps_availqty#9
        orders 50 o_orderkey* o_custkey>customer o_shippriority#2
        lineitem 99 l_orderkey>orders l_partkey>part l_suppkey>supplier l_linenumber#7""",
}
EDGE_TABLES = {"Order_Details", "film_actor", "lap_times", "partsupp"}
EDGE_TABLES |= {"order_products__prior", "order_products__train"}


def parsed(schema):
    lines = [line.split() for line in SCHEMAS[schema].strip().splitlines()]
    split = {name: [at_its_mark(column) for column in columns] for name, _, *columns in lines}
    return {name: int(n_rows) for name, n_rows, *_ in lines}, split


def at_its_mark(column):
    return column.partition(next(mark for mark in "*$>=#@" if mark in column))


def made_up(schema, scale=1):
    (sizes, tables), rng = parsed(schema), np.random.default_rng(0)

    def cells(table, name, mark, argument):
        n_rows = sizes[table] * scale
        if mark in "*$":
            return np.arange(n_rows) + 1 if mark == "*" else np.array([f"{name}{i}" for i in range(n_rows)])
        if mark in ">=":
            return rng.choice(cells(argument, *tables[argument][0]), n_rows, replace=mark == ">")
        return (
            rng.integers(int(argument), size=n_rows) + 1 if mark == "#" else rng.choice(list("xyz"), n_rows)
        )

    return {
        table: pd.DataFrame({column[0]: cells(table, *column) for column in columns})
        for table, columns in tables.items()
    }


def saved(schema, form, folder, scale=1):
    frames, tables = made_up(schema, scale), parsed(schema)[1]
    if form == "folder":
        for name, frame in frames.items():
            frame.to_csv(folder / f"{name}.csv", index=False)
        return folder
    with closing(sqlite3.connect(folder / "mock.db")) as database:
        database.execute("PRAGMA synchronous = OFF")
        for name, frame in frames.items():
            types = {column: f"REFERENCES {other}" for column, mark, other in tables[name] if mark in ">="}
            types |= {column: "PRIMARY KEY" for column, mark, _ in tables[name][:1] if mark in "*$"}
            frame.to_sql(name, database, index=False, dtype=types if form == "declared" else None)
    return folder / "mock.db"


@pytest.mark.parametrize("form", ["folder", "bare", "declared"])
@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_key_is_found_and_no_other(schema, form, tmp_path):
    graph, (sizes, tables) = cn.read_database(saved(schema, form, tmp_path)), parsed(schema)
    expected, edges = {}, listed_edges(graph)
    for table, columns in tables.items():
        keys = {f"{table}.{name}": (table, other) for name, mark, other in columns if mark in ">="}
        expected |= {table: tuple(other for _, other in keys.values())} if table in EDGE_TABLES else keys
    if schema == "instacart" and form != "declared":
        expected["orders.user_id"] = ("orders", "user")
    rows = np.unique(edges.relations, return_index=True)[1]
    ends = zip(graph.sides[edges.sources[rows]], graph.sides[edges.targets[rows]], strict=True)
    assert dict(zip(edges.relation_names, ends, strict=True)) == expected
    assert len(edges) == sum(sizes[name.partition(".")[0]] for name in expected)
    keys = {f"{table}.{columns[0][0]}" for table, columns in tables.items() if columns[0][1] in "*$"}
    assert keys.isdisjoint(graph.columns.column_names)
