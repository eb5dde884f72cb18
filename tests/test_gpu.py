"""Every method and plan on a GPU, real or else pretend, against the CPU, and the choice of device."""

import runpy
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch

import canonode as cn
from canonode import evaluation
from canonode.cli import main
from canonode.features import samples, text_model
from canonode.kernels.hardware import resolve_device
from canonode.methods.registry import METHODS

pretending = runpy.run_path(str(Path(__file__).with_name("pretend_gpu.py")))["pretending"]
IS_REAL = torch.cuda.is_available()
LAST_GPU = torch.cuda.device_count() - 1 if IS_REAL else 1
needs_pretence = pytest.mark.skipif(IS_REAL, reason="would mix pretend GPUs with real ones")

N_NODES = 120
SHORT = {"epochs": 2, "precision": "float32"}
WALKS = {"n_walks": 2, "walk_length": 10}
SETTINGS = {
    "auto": {},
    "link-cca": {},
    "cca-ssg": SHORT,
    "cca-ssg/mlp": SHORT | {"encoder": "mlp"},
    "cca-ssg/batches": SHORT | {"batch_size": 64, "fanout": 4},
    "cca-ssg/bfloat16": {"epochs": 2},
    **dict.fromkeys(["dgi", "mvgrl", "grace", "gca", "bgrl", "gae"], SHORT),
    "mvgrl/sparse": SHORT | {"threshold": 0.01},
    "gca/pagerank": SHORT | {"centrality": "pagerank"},
    **dict.fromkeys(["deepwalk", "deepwalk+features"], WALKS),
    "raw": {},
}
ON_THE_CPU = ["deepwalk", "deepwalk+features", "raw"]
ON_EDGE_DETAILS = [("auto", kind) for kind in ("details", "database", "bare database")]
CLOSED_FORMS = [
    (name, kind) for name in ("auto", "link-cca") for kind in ("words", "numbers", "bare", "sides")
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _auto_is_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


class RealGpus:
    def __init__(self):
        torch.cuda.init()
        self.before = self.allocations()

    def allocations(self):
        return [torch.cuda.memory_stats(gpu)["allocation.all.allocated"] for gpu in range(LAST_GPU + 1)]

    @property
    def used(self):
        return {gpu for gpu, count in enumerate(self.allocations()) if count > self.before[gpu]}


@contextmanager
def with_gpus():
    """Within this, "auto" finds the machine's GPUs, or else two pretend ones. `used` tells which have run."""
    if IS_REAL:
        with patch("torch.cuda.is_available", lambda: True):
            yield RealGpus()
    else:
        with pretending(["first", "second"]) as rules:
            yield rules


@pytest.fixture(scope="module")
def graphs(planted):
    rng, words, ids = np.random.default_rng(0), planted(N_NODES), np.arange(N_NODES)
    ends = words.adjacency.tocoo()
    edges = pd.DataFrame({"source": ends.row, "target": ends.col, "weight": rng.choice([1, 2, 5], ends.nnz)})
    events = edges.sample(frac=0.7, random_state=0).assign(
        weight=lambda table: table.weight - 1.5,
        when=lambda table: rng.random(len(table)),
        kind=lambda table: rng.choice(["pays", "knows"], len(table)),
        by=lambda table: rng.choice(["card", "cash", "wire"], len(table)),
    )
    details = {"directed": True, "signed": True, "time": "when", "relation": "kind", "edge_columns": ["by"]}

    def database(**columns):
        tables = {
            "books": {"id": ids, "shelf_id": ids % 7, **columns},
            "shelves": {"id": ids[:7]},
            "readers": {"id": ids[:40]},
            "loans": {"reader_id": rng.integers(40, size=3 * N_NODES), "book_id": ids.repeat(3)},
        }
        return cn.read_database({name: pd.DataFrame(table) for name, table in tables.items()})

    texts = [f"a {'long ' * (at % 3)}story of number {at}" for at in ids]
    return {
        "words": words,
        "numbers": cn.Graph.from_arrays(words.adjacency, rng.normal(size=(N_NODES, 5))),
        "bare": planted(N_NODES, features=False),
        "sides": cn.read_graph(edges, bipartite=True),
        "texts": cn.read_graph(edges, pd.DataFrame({"id": ids, "about": texts, "age": ids % 4}), label="age"),
        "details": cn.read_graph(events, **details),
        "database": database(pages=rng.normal(size=N_NODES), price=rng.normal(size=N_NODES)),
        "bare database": database(),
    }


def make(name, device="auto", **overrides):
    settings = {"n_components": 8, "random_state": 0, "device": device, **SETTINGS[name], **overrides}
    return cn.make_model(name.partition("/")[0], **settings)


def assert_same_products(found, expected):
    """Directions of equal strength may turn, which no dot product shows."""
    products = expected @ expected.T
    np.testing.assert_allclose(found @ found.T, products, atol=5e-3 * products.max())


@needs_pretence
@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: cpu[gpu.long()],
        lambda gpu, cpu: gpu * gpu.to("cuda:1"),
        lambda gpu, cpu: np.asarray(gpu[:1] * 2),
        lambda gpu, cpu: gpu.normal_(generator=torch.Generator()),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_does(mistake):
    with pretending(["first", "second"]), pytest.raises((RuntimeError, TypeError), match=r"device|cuda|CPU"):
        mistake(torch.ones(2, device="cuda"), torch.ones(2))


def test_no_method_is_left_out():
    assert {type(make(name)) for name in SETTINGS} == set(METHODS.values())


@pytest.mark.parametrize(
    ("name", "kind"),
    dict.fromkeys(
        [*CLOSED_FORMS, *ON_EDGE_DETAILS, *((name, "words") for name in SETTINGS), ("cca-ssg", "bare")]
    ),
)
def test_a_model_moves_between_a_gpu_and_the_cpu(graphs, name, kind):
    last = f"cuda:{LAST_GPU}"
    graph, model = graphs[kind], make(name, last)
    with with_gpus() as gpus:
        vectors = model.fit_transform(graph)
        model.save("model")
        again = [model.transform(graph), cn.load("model").set_params(device=last).transform(graph)]
        assert gpus.used == (set() if name in ON_THE_CPU else {LAST_GPU})
        again.append(model.set_params(device="cpu").transform(graph))
    for found in (*again, cn.load("model").transform(graph)):
        np.testing.assert_allclose(found, vectors, atol=1e-3)
    if "epochs" not in SETTINGS[name]:
        assert_same_products(vectors, make(name).fit_transform(graph))


@pytest.mark.parametrize(
    ("name", "kind"), [*CLOSED_FORMS, *ON_EDGE_DETAILS, ("cca-ssg", "words"), ("cca-ssg/batches", "numbers")]
)
def test_row_blocks_on_a_gpu_give_the_vectors_of_memory(graphs, name, kind):
    store = cn.prepare(graphs[kind], to="store")
    with with_gpus() as gpus:
        checkpoint = "kept" if kind == "words" else None
        model = cn.embed_to(store, "fitted.npz", make(name), checkpoint=checkpoint, save_model="model")
        cn.embed_to(store, "applied.npz", model)
    assert gpus.used == {0}
    expected = cn.load("model").transform(graphs[kind])
    for file in ("fitted.npz", "applied.npz"):
        np.testing.assert_allclose(cn.read_vectors(file).vectors, expected, atol=1e-3)


@pytest.mark.parametrize("earlier", ["model", "earlier.parquet"])
def test_a_fit_on_a_gpu_is_aligned_as_one_on_the_cpu(graphs, earlier):
    graph, model = graphs["words"], make("auto", random_state=1)
    cn.embed_to(graph, "earlier.parquet", model, save_model="model")
    expected = make("auto").fit_transform(graph, align_to=earlier)
    with with_gpus():
        model = cn.embed_to(cn.prepare(graph, to="store"), "out.npz", make("auto"), align_to=earlier)
        found = [make("auto").fit_transform(graph, align_to=earlier), model.transform(graph)]
    for vectors in (*found, cn.read_vectors("out.npz").vectors):
        np.testing.assert_allclose(vectors, expected, atol=1e-2)


@pytest.mark.parametrize(("name", "kind"), [pair for pair in CLOSED_FORMS if pair[1] in ("numbers", "bare")])
def test_a_model_that_is_on_a_gpu_serves_new_nodes(graphs, name, kind):
    graph = graphs[kind]
    node = {"neighbours": graph.ids[:3], "features": None if graph.features is None else graph.features[0]}
    with with_gpus():
        (model := make(name).fit(graph)).save("model")
        found = cn.Online(model, graph).embed(**node)
    np.testing.assert_allclose(found, cn.Online("model", graph).embed(**node), atol=1e-4)


def test_the_recommender_stays_on_the_cpu(graphs):
    expected = cn.Recommender(random_state=0).fit(graphs["words"]).recommend(3)
    with with_gpus() as gpus:
        assert cn.Recommender(random_state=0).fit(graphs["words"]).recommend(3) == expected
    assert not gpus.used


def test_the_verdict_the_report_and_the_measurements_take_a_model_on_a_gpu(graphs):
    graph, numbers = graphs["words"], graphs["numbers"].features
    expected = evaluation.check(graph, make("auto")).grade
    with with_gpus():
        assert evaluation.check(graph, make("auto")).grade == expected
        model = make("cca-ssg").fit(graph)
        cn.write_report("report.html", model, graph)
        evaluation.measure_model(model, graph)
        first, second = cn.SoftCCA(n_components=1, epochs=20, random_state=0).fit_transform(numbers, numbers)
    assert np.corrcoef(first[:, 0], second[:, 0])[0, 1] > 0.9


@needs_pretence
@pytest.mark.parametrize(
    ("capability", "builds", "expected"),
    [
        ((8, 9), ["sm_75", "sm_86", "sm_90"], "cuda"),
        ((8, 0), ["sm_86", "sm_90"], "cpu"),
        ((6, 1), ["sm_75", "sm_120", "compute_120"], "cpu"),
        ((12, 0), ["sm_80", "sm_90"], "cpu"),
        ((12, 0), ["sm_80", "sm_90", "compute_90"], "cuda"),
        ((10, 3), ["sm_100"], "cuda"),
        ((9, 4), ["gfx90a", "gfx942"], "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_if_torch_has_kernels_for_it(capability, builds, expected):
    with pretending(capability=capability, builds=builds):
        assert resolve_device("auto").type == expected


@needs_pretence
def test_a_gpu_that_is_not_there_is_refused():
    assert resolve_device("auto") == torch.device("cpu")
    with pretending(), pytest.raises(cn.InputError, match=r"'cuda:1'.*1 GPUs"):
        resolve_device("cuda:1")


@needs_pretence
def test_a_gpu_without_kernels_is_passed_over_with_one_note_or_refused(graphs, capsys):
    cn.prepare(graphs["words"], to="store")
    lack = "has no kernels for the Pretend GPU, whose compute capability is 6.1"
    with pretending(capability=(6, 1)) as rules:
        assert lack in make("auto").fit(graphs["words"]).notes_[-1]
        assert not make("auto", "cpu").fit(graphs["words"]).notes_
        for command, start, code in (
            ("embed store --save-model model", "Note: The CPU was used", 0),
            ("transform model store", "Note: The CPU was used", 0),
            ("embed store --device cuda", "Error: --device is 'cuda'", 2),
        ):
            assert main([*command.split(), "-o", "out.npz"]) == code
            [line] = [line for line in capsys.readouterr().err.splitlines() if lack in line]
            assert line.startswith(start)
    assert not rules.used


@pytest.fixture
def text_devices(monkeypatch):
    """Stands in for the text library, and collects the device of each of its calls."""
    devices = []

    def encode(device, texts, **_):
        devices.append(device)
        return np.cos(np.outer([len(text) for text in texts], np.arange(4)))

    def new_model(name, device=None, **_):
        return SimpleNamespace(encode=partial(encode, device))

    library = SimpleNamespace(SentenceTransformer=new_model, __spec__=sys.__spec__)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    monkeypatch.setattr(text_model, "_check_modules", lambda _: None)
    yield devices
    text_model._load.cache_clear()


@needs_pretence
@pytest.mark.parametrize(
    ("device", "capability", "expected"),
    [("cpu", (9, 0), "cpu"), ("cuda:1", (9, 0), "cuda:1"), ("auto", (6, 1), "cpu")],
)
def test_the_text_model_runs_on_the_models_device(
    graphs, text_devices, monkeypatch, device, capability, expected
):
    # So that the rows pass in blocks, as those of a large graph do.
    monkeypatch.setattr(samples, "WHOLE_NODES", 100)
    graph, model = graphs["texts"], make("auto", device, text_model="any")
    store = cn.prepare(graph, to="store")
    with pretending(["first", "second"], capability):
        for use in (
            lambda: cn.embed_to(store, "out.npz", model),
            lambda: model.fit(graph),
            lambda: model.transform(graph),
            lambda: cn.Online(model, graph).embed([1], {"about": "a new story"}),
            lambda: cn.write_report("report.html", model, graph),
            lambda: evaluation.check(graph, model),
        ):
            text_devices.clear()
            use()
            assert set(text_devices) == {expected}
