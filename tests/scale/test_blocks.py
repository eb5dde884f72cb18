"""The closed-form methods in row blocks, against the same methods in memory."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

import canonode as cn
from canonode.kernels.hardware import resolve_device
from canonode.kernels.smoothing import Operator
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.on_stores import fit_store, transform_store, write_store_vectors
from canonode.scale import edge_share as edges
from canonode.scale import space as spaces
from canonode.scale.blocks import BlockLayout
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.job import Job
from canonode.store.stored_graph import open_store

N_NODES = 700
# Room for one panel, so that matrices lie partly in memory and partly on disk.
CRAMPED = BlockLayout(block_rows=173, panel_width=112, room=4 * N_NODES * 112, n_workers=3)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture
def graph_with(planted):
    """Builds a weighted graph with a hub and two nodes without edges."""

    def build(features, n_nodes=N_NODES):
        rng = np.random.default_rng(0)
        graph = planted(n_nodes)
        adjacency = graph.adjacency.toarray()
        adjacency[5] = rng.random(n_nodes) < 0.5
        adjacency[[0, -1]] = adjacency[:, [0, -1]] = 0
        numbers = rng.normal(size=(4, 400))[graph.labels] / 4 + rng.normal(size=(n_nodes, 400))
        matrix = {
            "few": numbers[:, :5],
            "dense": numbers[:, :130],
            "wide": numbers,
            "sparse": sparse.csr_array(numbers > 1.8),
            "none": None,
        }[features]
        return cn.Graph.from_arrays(adjacency * rng.uniform(1, 9, adjacency.shape), matrix)

    return build


@pytest.fixture
def job_for(tmp_path):
    def build(graph, device="cpu", checkpoint=None, layout=CRAMPED):
        store = open_store(cn.prepare(graph, to=tmp_path / f"store{len(list(tmp_path.iterdir()))}"))
        return Job(store, Ranks(device=resolve_device(device)), layout, tmp_path, checkpoint)

    return build


def whole(job, matrix):
    return torch.cat(list(job.space.gathered(matrix))).cpu().numpy()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("features", ["few", "dense", "wide", "sparse", "none"])
def test_blocks_give_the_vectors_of_one_piece(graph_with, job_for, features, device):
    graph = graph_with(features)
    job, reference = job_for(graph, device), cn.GraphCCA(n_components=16, device="cpu", random_state=3)
    model = cn.GraphCCA(n_components=16, device=device, random_state=3)
    np.testing.assert_allclose(whole(job, fit_store(model, job)), reference.fit_transform(graph), atol=5e-3)
    assert model.summary_ == reference.summary_


@pytest.fixture
def counts_as_large(monkeypatch):
    monkeypatch.setattr(spaces, "_SAMPLED_ROWS", 300)
    monkeypatch.setattr(spaces, "_ROWS_IN_A_RUN", 50)
    monkeypatch.setattr(spaces, "gathers_bfloat16", lambda _: True)


def test_a_coarse_space_samples_the_same_rows_and_only_rounds(graph_with, job_for, counts_as_large):
    graph = graph_with("dense")
    (job := job_for(graph)).open_space(1.0)
    exact, rows = spaces.WholeSpace(graph.adjacency, torch.device("cpu")), torch.tensor(graph.features)
    expected = exact.whole(exact.smooth(Operator.with_loops(), exact.rows_of(rows), 3, 0.2))
    for space in (exact.coarse(), job.space.coarse()):
        moment = space.covariance(space.rows_of(rows))[1]
        sample = graph.features[np.arange(N_NODES) % 100 < 50]
        np.testing.assert_allclose(moment, np.cov(sample.T, bias=True), atol=1e-5)
        found = space.smooth(Operator.with_loops(), space.rows_of(rows), 3, 0.2).block(space.rows)
        assert 1e-4 < (found - expected).norm() / expected.norm() < 1e-2


@pytest.mark.parametrize("layout", [CRAMPED, CRAMPED._replace(room=10**9)], ids=["on disk", "in memory"])
@pytest.mark.parametrize("steps", [1, 2, 3, 4])
def test_a_sample_smooths_and_sums_its_own_rows(graph_with, job_for, counts_as_large, layout, steps):
    graph = graph_with("few")
    (job := job_for(graph, layout=layout)).open_space(1.0)
    exact, rows = spaces.WholeSpace(graph.adjacency, torch.device("cpu")), torch.tensor(graph.features)
    smoothed = exact.whole(exact.smooth(Operator.with_loops(), exact.rows_of(rows), steps, 0.2))
    for space in (exact.coarse().sample(), job.space.coarse().sample()):
        mean = space.mean(space.smooth(Operator.with_loops(), space.rows_of(rows), steps, 0.2))
        np.testing.assert_allclose(mean, smoothed[np.arange(N_NODES) % 100 < 50].mean(0), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_features_that_lie_between_the_runs_of_a_sample_are_fitted_exactly(graph_with, request, form):
    graph = graph_with("dense")
    graph = replace(graph, features=form(graph.features * (np.arange(N_NODES) >= N_NODES - 50)[:, None]))
    expected = cn.GraphCCA(n_components=16, random_state=0).fit(graph).correlations_
    request.getfixturevalue("counts_as_large")
    found = cn.GraphCCA(n_components=16, random_state=0).fit(graph).correlations_
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_panels_are_of_the_type_that_the_first_rank_prefers(graph_with, job_for, counts_as_large):
    class BehindAnOlderProcessor(Ranks):
        def gather(self, *values):
            return super().gather(*(False if value is True else value for value in values))

    (job := replace(job_for(graph := graph_with("dense")), ranks=BehindAnOlderProcessor())).open_space(1.0)
    space, rows = job.space.coarse(), torch.tensor(graph.features)
    assert torch.equal(space.keep(space.rows_of(rows)).block(space.rows), rows)


def test_a_coarse_fit_shortens_its_wide_means_and_saves_that(counts_as_large, tmp_path):
    rng = np.random.default_rng(0)
    adjacency = sparse.random_array((N_NODES, N_NODES), density=0.02, random_state=rng)
    graph = cn.Graph.from_arrays(adjacency + adjacency.T, rng.normal(size=(N_NODES, 130)))
    model = cn.GraphCCA(n_components=16, random_state=0).fit(graph)
    assert {one.reach for one in model._stages.channels.communities.rounds} == {2}
    model.save(tmp_path / "model")
    found = cn.load(tmp_path / "model").transform(graph)
    np.testing.assert_allclose(found, model.transform(graph), atol=1e-6)


@pytest.mark.parametrize("features", ["dense", "sparse", "none"])
def test_a_coarse_fit_gives_nearly_the_vectors_of_its_exact_transform(
    graph_with, job_for, counts_as_large, features
):
    graph, model = graph_with(features), cn.GraphCCA(n_components=16, random_state=0)
    job = job_for(graph, layout=CRAMPED._replace(is_ample=True))
    for fit in (lambda: whole(job, fit_store(model, job)), lambda: model.fit_transform(graph)):
        fitted, exact = torch.tensor(fit()), torch.tensor(model.transform(graph))
        assert torch.cosine_similarity(fitted, exact).min() > 0.999


@pytest.mark.filterwarnings("ignore:2 nodes, such as")
@pytest.mark.parametrize("features", ["dense", "none"])
def test_a_model_moves_between_blocks_and_one_piece(graph_with, job_for, tmp_path, features):
    model, grown = cn.GraphCCA(n_components=16, random_state=0), graph_with(features, 240)
    fit_store(model, job_for(graph_with(features, 200)))
    model.save(tmp_path / "model")
    # Other weights than the model's unit, in a store that keeps none.
    grown = replace(grown, adjacency=grown.adjacency.sign(), ids=np.roll(grown.ids, 1))
    job = job_for(grown)
    blocks = whole(job, transform_store(cn.load(tmp_path / "model"), job))
    np.testing.assert_allclose(blocks, model.transform(grown), atol=1e-4)


def with_sides(graph):
    is_user = np.arange(graph.n_nodes) // 4 % 3 == 0
    across = sparse.csr_array(graph.adjacency.toarray() * (is_user[:, None] != is_user))
    return replace(graph, adjacency=across, sides=np.where(is_user, "user", "item").astype(object))


def assert_same_products(found, expected):
    """Directions of equal strength may turn, which no dot product shows."""
    products = expected @ expected.T
    np.testing.assert_allclose(found @ found.T, products, atol=1e-3 * products.max())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_bipartite", [False, True])
@pytest.mark.parametrize(
    ("features", "n_nodes"), [("few", 700), ("sparse", 700), ("none", 700), ("none", 40)]
)
def test_link_cca_in_blocks_gives_the_dot_products_of_one_piece(
    graph_with, job_for, features, n_nodes, is_bipartite, device
):
    graph = graph_with(features, n_nodes)
    graph = with_sides(graph) if is_bipartite else graph
    job = job_for(graph, device, layout=CRAMPED._replace(panel_width=12, room=4 * N_NODES * 12))
    model, reference = (LinkCCA(n_components=30, device=on, random_state=3) for on in (device, "cpu"))
    found = whole(job, fit_store(model, job))
    assert_same_products(found, reference.fit_transform(graph))
    assert model.summary_ == reference.summary_
    np.testing.assert_allclose(model.transform(graph), found, atol=1e-4)


@pytest.mark.parametrize("features", ["dense", "none"])
def test_link_cca_places_new_nodes_in_blocks_as_in_one_piece(
    graph_with, job_for, tmp_path, features, recwarn
):
    model, grown = LinkCCA(n_components=16, random_state=0), with_sides(graph_with(features, 240))
    fit_store(model, job_for(with_sides(graph_with(features, 200))))
    model.save(tmp_path / "model")
    grown = replace(grown, adjacency=grown.adjacency.sign())
    job = job_for(grown)
    blocks = whole(job, transform_store(cn.load(tmp_path / "model"), job))
    np.testing.assert_allclose(blocks, model.transform(grown), atol=1e-4)
    told = [str(warning.message) for warning in recwarn if "unlike" not in str(warning.message)]
    assert told == (told[:1] * 2 if features == "none" else [])
    assert features != "none" or "have no link" in told[0]


@pytest.mark.parametrize(
    ("operator", "loop", "powers"),
    [
        (Operator.neighbour_mean(), 0, (-1, 0)),
        (Operator.neighbour_sum(), 0, (-0.5, -0.5)),
        (Operator.with_loops(2.0), 1, (-0.5, -0.5)),
    ],
)
def test_smoothing_equals_dense_algebra_when_hubs_cut_the_blocks(
    graph_with, job_for, monkeypatch, operator, loop, powers
):
    if loop:
        monkeypatch.delattr("os.preadv", raising=False)  # As on Windows.
    monkeypatch.setattr(edges, "MOST_ENTRIES_IN_A_BLOCK", 60)
    graph = graph_with("few", 200)
    job = job_for(graph, layout=BlockLayout(50, 4, 0))
    job.open_space(2.0)
    start = np.random.default_rng(0).normal(size=(200, 10)).astype(np.float32)
    matrix = job.space.map(torch.tensor, job.space.rows_of(start))
    adjacency = graph.adjacency.toarray().astype(float) / 2
    degrees = np.maximum(adjacency.sum(1) + loop + operator.extra_degree, 1e-30)
    dense = degrees[:, None] ** powers[0] * (adjacency + loop * np.eye(200)) * degrees ** powers[1]
    expected = start
    for _ in range(3):
        expected = 0.8 * dense @ expected + 0.2 * start
    np.testing.assert_allclose(whole(job, job.space.smooth(operator, matrix, 3, 0.2)), expected, atol=1e-5)
    assert slice(5, 6) in job.space.blocks


@pytest.mark.parametrize("ending", ["parquet", "csv", "npz"])
def test_a_streamed_file_is_that_of_the_whole_matrix(planted, job_for, tmp_path, ending):
    ids = np.array([f"n{at}" for at in range(399)] + ['=a "long", odd id'], object)
    graph = replace(planted(), ids=ids)
    job = job_for(graph)
    vectors = fit_store(cn.GraphCCA(n_components=3, random_state=0), job)
    assert write_store_vectors(str(tmp_path / f"out.{ending}"), job, vectors) == 3
    read = cn.read_vectors(tmp_path / f"out.{ending}")
    assert read.ids.tolist() == ids.tolist()
    np.testing.assert_array_equal(read.vectors, whole(job, vectors))


class StoppedError(Exception):
    pass


class Stopping(Checkpoint):
    """Fails just before it would save a step, so that the step's panels are there but do not count."""

    def __init__(self, path, n_saves):
        super().__init__(path, {}, Ranks())
        self.n_saves = n_saves

    def save(self, name, state):
        self.n_saves -= 1
        if self.n_saves < 0:
            raise StoppedError
        super().save(name, state)


@pytest.mark.parametrize(
    ("method", "features", "n_saves"),
    [(cn.GraphCCA, "dense", 6), (cn.GraphCCA, "none", 19), (LinkCCA, "dense", 7), (LinkCCA, "none", 5)],
)
def test_a_run_that_is_stopped_again_and_again_ends_the_same(
    graph_with, job_for, tmp_path, method, features, n_saves
):
    job = job_for(graph_with(features, 200))
    expected = whole(job, fit_store(method(n_components=8, random_state=0), job))
    for attempt in range(40):
        # A resumed run may have other memory, and so other panels.
        layout = CRAMPED._replace(panel_width=[112, 64][attempt % 2])
        job = Job(job.store, job.ranks, layout, tmp_path, Stopping(tmp_path / "checkpoint", n_saves))
        try:
            vectors = fit_store(method(n_components=8, random_state=0), job)
            break
        except StoppedError:
            continue
    assert 3 < attempt < 39
    np.testing.assert_array_equal(whole(job, vectors), expected)


def test_a_checkpoint_drops_spent_panels_and_notices_a_missing_one(graph_with, job_for, tmp_path):
    job = job_for(graph_with("none", 200), checkpoint=Checkpoint(tmp_path / "checkpoint", {}, Ranks()))
    fit_store(cn.GraphCCA(n_components=8, random_state=0), job)
    panels = list(job.checkpoint.folder.glob("*.panel"))
    assert sum(panel.stat().st_size for panel in panels) < 4 * 200 * 800
    for panel in panels:
        panel.write_bytes(b"")
    job.checkpoint = Checkpoint(tmp_path / "checkpoint", {}, Ranks())
    with pytest.raises(cn.InputError, match=r"panel in the checkpoint .* is damaged"):
        fit_store(cn.GraphCCA(n_components=8, random_state=0), job)
