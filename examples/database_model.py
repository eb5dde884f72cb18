"""From a SQLite database to a scikit-learn model: which customers have a dog, by what they buy?

It makes up a small shop first. For a database of your own, start at `read_database`.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import canonode as cn

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, age INTEGER, pet TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, price REAL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers);
CREATE TABLE lines ("order" INTEGER REFERENCES orders, product INTEGER REFERENCES products);
"""


def make_shop(path: Path) -> None:
    """Even customers have a dog, and mostly buy the even products."""
    rng = np.random.default_rng(0)
    buyers = rng.integers(300, size=1200).tolist()
    tables = {
        "customers": [(at, int(rng.integers(18, 80)), "cat" if at % 2 else "dog") for at in range(300)],
        "products": [(at, rng.uniform(1, 50)) for at in range(80)],
        "orders": list(enumerate(buyers)),
        "lines": [
            (order, int(2 * rng.integers(40) + (buyer + (rng.random() < 0.15)) % 2))
            for order, buyer in enumerate(buyers)
            for _ in range(3)
        ],
    }
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for name, rows in tables.items():
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)


with tempfile.TemporaryDirectory() as folder:
    make_shop(Path(folder, "shop.sqlite"))
    graph = cn.read_database(Path(folder, "shop.sqlite"), label="customers.pet")

vectors = cn.embed(graph, random_state=0)
customers = graph.sides == "customers"
scores = cross_val_score(LogisticRegression(), vectors[customers], graph.labels[customers])
print(f"A linear model on the vectors gets {scores.mean():.0%} right.")
