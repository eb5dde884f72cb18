"""From a shop's tables to recommendations. Run `canonode demo` first, in the same folder."""

from pathlib import Path

import canonode as cn

DEMO = Path("canonode-demo")

graph = cn.read_graph(DEMO / "bought_together.csv", nodes=DEMO / "products.csv", label="department")
recommender = cn.Recommender(random_state=0).fit(graph)

# For each product, three that suit it but were never in the same order.
suggestions = recommender.recommend(k=3, show="title")

for row in suggestions[:15].to_pylist():
    if row["rank"] == 1:
        print(f"With {row['id']} {row['title']}, offer:")
    print(f"  {row['suggestion']} {row['suggestion_title']} ({row['score']:.2f})")
print(f"There are {len(suggestions):,} suggestions for {graph.n_nodes} products.")

# The fit hid some pairs from itself. This is the share of them that came back.
quality = recommender.quality_
for name, score in quality.scores.items():
    print(f"Recall@{quality.k}, {name}: {score.recall:.0%}")
