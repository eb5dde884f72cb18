"""Accuracy of CCA-SSG with the published settings, beside the published figures."""

from tables import PUBLISHED, parser_for, percent, print_header, print_row

from canonode import CCASSG
from canonode.evaluation import load_dataset, paper_probe, standard_probe

FLOORS = {
    "cora": 83.2,
    "citeseer": 72.6,
    "pubmed": 80.6,
    "computers": 88.3,
    "photo": 92.4,
    "cs": 93.0,
    "physics": 95.2,
}


def main() -> None:
    parser = parser_for(__doc__, PUBLISHED)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    print_header("graph", "seeds", "published", "floor", "paper's probe", "standard probe")
    for name in options.datasets:
        graph, paper, standard = load_dataset(name), [], []
        for seed in range(3 if name in ("cs", "physics") else 10):
            vectors = CCASSG.from_recipe(name, precision=options.precision, random_state=seed).fit_transform(
                graph
            )
            paper.append(paper_probe(vectors, graph, recipe=name, seed=seed).test)
            standard.append(standard_probe(vectors, graph, seed=seed).test)
        print_row(
            name, len(paper), PUBLISHED.get(name, ""), FLOORS.get(name, ""), percent(paper), percent(standard)
        )


if __name__ == "__main__":
    main()
