"""CCA-SSG on a store, alone and on three real ranks, against `fit_transform` on the graph.

Run as a script, this file is one of those ranks.
"""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

import canonode as cn
from canonode.kernels.adam import Adam
from canonode.methods.cca_ssg import shards
from canonode.methods.on_stores import fit_store, transform_store
from canonode.scale import checkpoint
from canonode.scale.blocks import BlockLayout
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.ranks import Ranks, joined
from canonode.scale.job import Job
from canonode.store.stored_graph import open_store

N_NODES, BOUNDS = 120, [0, 1, 85, 120]
BATCHES = {"batch_size": 50, "fanout": 3}
CASES = {
    "sparse": ("words", {}),
    "dense and weighted": ("numbers", {"n_layers": 3}),
    "wider features than layers": ("numbers", {"n_components": 4}),
    "too wide to fold": ("words", {"n_components": 40}),
    "one layer": ("numbers", {"n_layers": 1}),
    "mlp": ("numbers", {"encoder": "mlp", "n_layers": 3}),
    "batches, sparse": ("words", BATCHES),
    "batches, dense and weighted": ("numbers", BATCHES | {"n_layers": 3}),
    "batches, mlp": ("words", BATCHES | {"encoder": "mlp"}),
    "a rank without rows, sparse": ("words", {"batch_size": 2, "epochs": 1}),
    "a rank without rows, dense": ("numbers", {"batch_size": 2, "epochs": 1}),
    "a rank without rows, mlp": ("numbers", {"batch_size": 2, "epochs": 1, "encoder": "mlp"}),
}
# Two rows are ±1 once standardised, whatever the weights, so their gradients are only rounding errors.
LEARNING = [case for case in CASES if "without rows" not in case]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def model_for(case, **overrides):
    settings = {"n_components": 12, "epochs": 4, "precision": "float32", "device": "cpu", "random_state": 0}
    return cn.CCASSG(**settings | CASES[case][1] | overrides)


def job_for(case, folder, ranks=None, **options):
    return Job(
        open_store(folder / CASES[case][0]), ranks or Ranks(), BlockLayout(32, 8, 2000), folder, **options
    )


def vectors_of(job, matrix):
    return torch.cat(list(job.space.gathered(matrix, everywhere=True))).cpu().numpy()


@contextmanager
def recording_gradients():
    """Adam hides the scale of a gradient, so equal vectors would not prove equal gradients."""
    gradients, step = [], Adam.step

    def record(optimiser, share):
        given = [part.grad.flatten() for part in optimiser.parameters if part.grad is not None]
        gradients.append(torch.cat(given).cpu().numpy())
        step(optimiser, share)

    with patch.object(Adam, "step", record):
        yield gradients


def fitted_on_store(model, job):
    with recording_gradients() as gradients, patch.object(shards, "_DRAWS_AT_ONCE", 300):
        vectors = vectors_of(job, fit_store(model, job))
    return {"losses": model.loss_curve_, "gradients": np.array(gradients), "vectors": vectors}


def assert_as_in_memory(found, case, folder):
    model = model_for(case)
    with recording_gradients() as gradients:
        vectors = model.fit_transform(open_store(folder / CASES[case][0]).graph())
    np.testing.assert_allclose(found["losses"], model.loss_curve_, rtol=1e-4)
    if case in LEARNING:
        np.testing.assert_allclose(found["gradients"], gradients, atol=1e-4 * np.abs(gradients).max())
        np.testing.assert_allclose(found["vectors"], vectors, atol=1e-4)


class StoppedError(Exception):
    pass


def resumed(case, folder, place, ranks, **overrides):
    """Stops after 3 of 6 epochs. Gives the vectors and losses of the next run, and the epochs that it did."""

    def run(on_epoch):
        model = model_for(case, epochs=6, **overrides)
        job = job_for(case, folder, ranks, checkpoint=Checkpoint(place, {}, ranks))
        return vectors_of(job, fit_store(model, job, on_epoch)), model.loss_curve_

    def stop(epoch, *_):
        if epoch == 3:
            raise StoppedError

    epochs = []
    with patch.object(checkpoint, "SECONDS_BETWEEN_SAVES", 0), pytest.raises(StoppedError):
        run(stop)
    return *run(lambda epoch, *_: epochs.append(epoch)), epochs


def fitted_unevenly(model, job):
    with patch.object(Ranks, "shares", return_value=BOUNDS):
        return fitted_on_store(model, job)


def be_a_rank(folder):
    with joined("cpu") as ranks:
        for case in CASES:
            found = fitted_unevenly(model_for(case), job_for(case, folder, ranks))
            np.savez(folder / f"{case} {ranks.rank}.npz", **found)
        whole = fitted_on_store(model_for("sparse", epochs=6), job_for("sparse", folder, ranks))["vectors"]
        vectors, _, epochs = resumed("sparse", folder, folder / "checkpoint", ranks)
        halved = model_for("sparse", precision="bfloat16")
        losses = fitted_unevenly(halved, job_for("sparse", folder, ranks))["losses"]
        np.savez(
            folder / f"others {ranks.rank}.npz", whole=whole, resumed=vectors, epochs=epochs, halved=losses
        )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, planted):
    folder, graph, rng = tmp_path_factory.mktemp("stores"), planted(N_NODES), np.random.default_rng(0)
    cn.prepare(cn.Graph.from_arrays(graph.adjacency.sign(), graph.features), to=folder / "words")
    # The first rank's only node has no edges.
    weights = rng.uniform(0.1, 9, (N_NODES, N_NODES)) * np.outer(*[np.arange(N_NODES) > 0] * 2)
    cn.prepare(
        cn.Graph.from_arrays(graph.adjacency * weights, rng.normal(size=(N_NODES, 9))), to=folder / "numbers"
    )
    return folder


@pytest.fixture(scope="module")
def from_ranks(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "3", "OMP_NUM_THREADS": "1"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    processes = [
        subprocess.Popen([sys.executable, __file__, folder], env=os.environ | shared | {"RANK": str(rank)})
        for rank in range(3)
    ]
    try:
        assert [process.wait(120) for process in processes] == [0, 0, 0]
    finally:
        for process in processes:
            process.kill()
    return lambda name: [dict(np.load(folder / f"{name} {rank}.npz")) for rank in range(3)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", LEARNING)
def test_a_store_trains_as_its_graph_does(folder, case, device):
    model, ranks = (
        model_for(case, device=device),
        Ranks(device=torch.device(device, 0) if device == "cuda" else torch.device(device)),
    )
    found = fitted_on_store(model, job_for(case, folder, ranks))
    assert_as_in_memory(found, case, folder)
    job = job_for(case, folder, ranks)
    np.testing.assert_allclose(vectors_of(job, transform_store(model, job)), found["vectors"], atol=1e-5)
    np.testing.assert_allclose(model.transform(job.store.graph()), found["vectors"], atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_unequal_ranks_train_as_one_process_does(folder, from_ranks, case):
    first, *others = from_ranks(case)
    assert_as_in_memory(first, case, folder)
    np.testing.assert_equal(others, [first, first])


def test_ranks_train_in_bfloat16(from_ranks):
    np.testing.assert_allclose(
        from_ranks("others")[0]["halved"], from_ranks("sparse")[0]["losses"], rtol=0.02
    )


def test_ranks_resume_to_the_same_bits(from_ranks):
    for found in from_ranks("others"):
        assert found["epochs"].tolist() == [4, 5, 6]
        np.testing.assert_array_equal(found["resumed"], found["whole"])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "case", ["mlp", "dense and weighted", "batches, sparse", "batches, dense and weighted"]
)
def test_a_stopped_run_resumes_to_the_same_bits(folder, tmp_path, case, precision):
    whole = fitted_on_store(model_for(case, epochs=6, precision=precision), job_for(case, folder))
    vectors, losses, epochs = resumed(case, folder, tmp_path, Ranks(), precision=precision)
    assert epochs == [4, 5, 6]
    np.testing.assert_array_equal(vectors, whole["vectors"])
    np.testing.assert_array_equal(losses, whole["losses"])


def test_a_run_stopped_after_training_does_not_train_again(folder, tmp_path):
    runs, case = [], "batches, dense and weighted"
    for _ in range(2):
        job = job_for(case, folder, checkpoint=Checkpoint(tmp_path, {}, Ranks()))
        runs.append(fitted_on_store(model_for(case), job))
    assert [len(run["gradients"]) for run in runs] == [4, 0]
    np.testing.assert_array_equal(runs[1]["vectors"], runs[0]["vectors"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_run_resumes_on_a_gpu(folder, tmp_path):
    whole = fitted_on_store(model_for("sparse", epochs=6), job_for("sparse", folder))
    vectors, _, epochs = resumed(
        "sparse", folder, tmp_path, Ranks(device=torch.device("cuda", 0)), device="cuda"
    )
    assert epochs == [4, 5, 6]
    np.testing.assert_allclose(vectors, whole["vectors"], atol=1e-4)


def test_a_users_module_is_refused(folder):
    with pytest.raises(cn.InputError, match="Linear cannot be used with a store"):
        fit_store(model_for("sparse", encoder=torch.nn.Linear(2, 2)), job_for("sparse", folder))


if __name__ == "__main__":
    be_a_rank(Path(sys.argv[1]))
