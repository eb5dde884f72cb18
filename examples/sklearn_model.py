"""Vectors as the input of a scikit-learn model. Run `canonode demo` first, in the same folder."""

import csv
from pathlib import Path

from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import canonode as cn

DEMO = Path("canonode-demo")

ids, vectors, _ = cn.read_vectors(DEMO / "vectors.parquet")
with (DEMO / "products.csv").open(newline="", encoding="utf-8") as file:
    department_of = {row["sku"]: row["department"] for row in csv.DictReader(file)}

# Join on id: the vectors need not be in the order of the table's rows.
departments = [department_of[sku] for sku in ids]

# The demo embedded with `--label department`, so the vectors cannot have copied the answer.
for name, model in [("Guessing", DummyClassifier()), ("Logistic regression", LogisticRegression())]:
    scores = cross_val_score(model, vectors, departments, cv=5)
    print(f"{name}: {scores.mean():.0%} right, give or take {scores.std():.0%}")
