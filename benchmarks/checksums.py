"""The share of a run that writing and verifying checksums takes, on the graph of large.py."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from planted import N_FEATURES, generate
from tables import print_header, print_row, seconds_of

from canonode import embed_to, prepare
from canonode.scale import checkpoint
from canonode.store import manifest, stored_graph

CHECKS = {
    manifest: ["checksums_of"],
    checkpoint: ["checksums_of"],
    stored_graph: ["_check_bounds", "_check_digest"],
}


def timed(check: Callable[..., Any], spent: list[float], *arguments: Any) -> Any:
    start = time.perf_counter()
    result = check(*arguments)
    spent.append(time.perf_counter() - start)
    return result


def runs(folder: Path) -> dict[str, Callable[[], object]]:
    store, kept = folder / "store", folder / "checkpoint"
    embed = partial(embed_to, store, folder / "vectors.parquet", n_components=N_FEATURES, random_state=0)

    def stop(kind: str, text: str) -> None:
        if (kind, text) == ("stage", "Writing"):
            raise InterruptedError

    def stopped_and_resumed() -> None:
        with suppress(InterruptedError):
            embed(checkpoint=kept, on_progress=stop)
        embed(checkpoint=kept)

    def without_checksums() -> None:
        document = json.loads((store / manifest.MANIFEST).read_bytes())
        del document["checksum"], document["checksums"]
        (store / manifest.MANIFEST).write_text(json.dumps(document))
        embed()

    return {
        "prepare": partial(prepare, folder / "edges.parquet", folder / "nodes.parquet", to=store),
        "embed the store": embed,
        "with a checkpoint, stopped after the fit and resumed": stopped_and_resumed,
        "embed a store without checksums": without_checksums,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10**6)
    n_nodes, spent = parser.parse_args().nodes, []
    for module, names in CHECKS.items():
        for name in names:
            setattr(module, name, partial(timed, getattr(module, name), spent))
    print_header("run", "seconds", "checking, s", "share, %")
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder), n_nodes, 10 * n_nodes)
        for name, run in runs(Path(folder)).items():
            spent.clear()
            seconds = seconds_of(run)
            print_row(name, f"{seconds:.1f}", f"{sum(spent):.2f}", f"{100 * sum(spent) / seconds:.1f}")


if __name__ == "__main__":
    main()
