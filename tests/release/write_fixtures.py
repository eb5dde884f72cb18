"""Wrote `stored/` and `public_names.json`. It was run once, with the code of commit 2514161.

The files are never written again: they stand for what users of that release have on their disks. The
script is kept to show where they came from, and refuses to run while they exist. All data is made up.
"""

import json
from contextlib import chdir, redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np
import test_public_names
import test_stored as stored

import canonode as cn
from canonode.cli import main

N_NODES, N_GROWN = 48, 54
# Each model's method and parameters, where they are not just its name.
VARIANTS = {
    "auto-featureless": ("auto", {}),
    "auto-bipartite": ("auto", {}),
    # Any narrower, and the ReLUs of these leave some vectors zero.
    "cca-ssg-bipartite": ("cca-ssg", {"n_components": 12}),
    "grace": ("grace", {"n_components": 12}),
    "gca": ("gca", {"n_components": 12}),
    "cca-ssg-own-encoder": ("cca-ssg", {"encoder": stored.own_encoder()}),
    "raw": ("raw", {"n_components": "auto"}),
    "raw-reduced": ("raw", {}),
}


def write_table(name, header, rows, new_rows):
    Path(name).write_text("\n".join([header, *rows, ""]))
    Path(f"grown_{name}").write_text("\n".join([header, *rows, *new_rows, ""]))


def write_tables():
    """With 128 features or more, `auto` stores no random lift, which alone would take 400 kB."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(parts) for parts in product("bdk", "aeiou", "lmn", "ao")]).reshape(3, 30)
    tags = np.array([f"{kind}{number}" for kind in ("red", "green", "blue") for number in range(14)])

    def node(i):
        price = "" if i % 11 == 5 else f"{rng.lognormal(2 + i % 3):.2f}"
        added = f"{2020 + i % 3}-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}"
        about = " ".join(rng.choice(words[i % 3], 9))
        own = "|".join(rng.choice(tags.reshape(3, -1)[i % 3], 4, replace=False))
        shelf, sold = rng.choice(["top", "middle", "bottom"]), rng.choice(["yes", "no"])
        return f"n{i:02},{price},{added},the {about},{own},{shelf},{sold},{'xyz'[i % 3]}"

    def edges(i):
        ends = [(i + 3 * rng.integers(1, 16) + (k == 0 and i % 4 == 0)) % N_NODES for k in range(3)]
        return [f"n{i:02},n{end:02},{rng.integers(1, 4)}" for end in ends]

    old, new = range(N_NODES), range(N_NODES, N_GROWN)
    write_table("nodes.csv", "id,price,added,about,tags,shelf,sold,group", [*map(node, old)], map(node, new))
    write_table(
        "edges.csv", "source,target,weight", *([e for i in part for e in edges(i)] for part in (old, new))
    )
    Path("known.csv").write_text("id,group\n" + "".join(f"n{i:02},{'xyz'[i % 3]}\n" for i in range(12)))
    np.save("counts.npy", rng.poisson(0.25, (N_GROWN, 128)).astype(np.uint8))

    # Users and items share their ids, so only the side tells them apart.
    def ratings(users):
        return [f"{u},{(u + step) % 12}" for u in users for step in (0, *rng.choice(range(1, 12), 2, False))]

    def users(ids):
        return [f"{i},{rng.uniform(18, 80):.1f},{rng.choice(['north', 'south'])}" for i in ids]

    def items(ids):
        return [f"{i},{rng.lognormal(2):.2f},{'|'.join(rng.choice(tags[:5], 2, replace=False))}" for i in ids]

    write_table("ratings.csv", "user,item", ratings(range(18)), [*ratings([18, 19]), "3,12", "18,12"])
    write_table("users.csv", "user_id,age,region", users(range(18)), users([18, 19]))
    write_table("items.csv", "item_id,price,genres", items(range(12)), items([12]))


def write_model(name):
    method, parameters = VARIANTS.get(name, (name, {}))
    model = cn.make_model(method, random_state=0, device="cpu", **{"n_components": 4} | parameters)
    small = {"epochs": 5, "projector_width": 4, "precision": "float32"}
    model.set_params(**{key: small[key] for key in small.keys() & model.get_params().keys()})
    graphs = {"fitted": stored.graph_of(stored.MODELS[name])}
    if name in stored.PLACE_NEW_NODES:
        graphs["grown"] = stored.graph_of(stored.MODELS[name], grown=True)
    model.fit(graphs["fitted"]).save(f"models/{name}.canonode")
    arrays = {}
    for part, graph in graphs.items():
        arrays[part] = model.transform(graph)
        arrays[f"{part}_ids"] = np.array(graph.ids.tolist())
        arrays[f"{part}_sides"] = np.array([] if graph.sides is None else graph.sides.tolist())
    np.savez_compressed(f"models/{name}.npz", **arrays)


def run(command):
    assert main(command.split()) == 0, command


def write_outputs():
    run("transform models/auto.canonode edges.csv --nodes nodes.csv --label group -o vectors.parquet")
    for ending in stored.ENDINGS:
        run(f"transform models/cca-ssg-bipartite.canonode {stored.BIPARTITE} -o bipartite.{ending}")
    run(f"prepare {stored.BIPARTITE} -o bipartite.store")
    for name, command in stored.ANSWERS.items():
        run(f"{command} -o answers/{name}.parquet")
    for name, command in stored.JSON_OUTPUTS.items():
        with Path(f"answers/{name}.json").open("w") as file, redirect_stdout(file):
            run(command)


def write_public_names():
    """JSON with a line for each member."""
    blocks = []
    for owner, members in test_public_names.describe().items():
        lines = ",".join(f"\n    {json.dumps(name)}: {json.dumps(facts)}" for name, facts in members.items())
        blocks.append(f"  {json.dumps(owner)}: {{{lines}\n  }}")
    (test_public_names.HERE / "public_names.json").write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    stored.STORED.mkdir()
    with chdir(stored.STORED):
        Path("models").mkdir()
        Path("answers").mkdir()
        write_tables()
        for name in stored.MODELS:
            write_model(name)
        write_outputs()
    write_public_names()
