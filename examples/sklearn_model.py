"""Vectors as a step of a scikit-learn model. Run `canonode demo` first, in the same folder."""

import csv
from pathlib import Path

from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import canonode as cn

DEMO = Path("canonode-demo")

# Naming the label keeps it out of the node columns, so the vectors cannot copy the answer.
graph = cn.read_graph(DEMO / "bought_together.csv", nodes=DEMO / "products.csv", label="department")
with (DEMO / "products.csv").open(newline="", encoding="utf-8") as file:
    products = list(csv.DictReader(file))
skus, departments = [row["sku"] for row in products], [row["department"] for row in products]

# The graph is fitted once, for both models and all their folds.
for name, model in [("Guessing", DummyClassifier()), ("Logistic regression", LogisticRegression())]:
    scores = cross_val_score(make_pipeline(cn.NodeVectors(graph), model), skus, departments, cv=5)
    print(f"{name}: {scores.mean():.0%} right, give or take {scores.std():.0%}")
