import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import canonode as cn
from canonode.evaluation import check, evaluate

CALLS = {
    "check": lambda graph, _model, _path: check(graph, n_components=8),
    "clusters": lambda graph, model, _path: cn.clusters(cn.to_frame(graph, model.transform(graph))),
    "evaluate": lambda graph, model, _path: evaluate(model.transform(graph), graph, n_splits=1),
    "report": lambda graph, model, path: cn.write_report(path, model, graph),
}


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("name", CALLS)
def test_calls_from_many_threads_leave_warnings_and_thread_counts_alone(planted, tmp_path, name):
    graph = planted(60)
    model = cn.GraphCCA(n_components=8, random_state=0).fit(graph)
    with (
        threadpool_limits(2, "blas"),
        # A filter that is only ever added for a moment would silence the other threads too.
        patch.object(warnings, "simplefilter", wraps=warnings.simplefilter) as added,
    ):
        before = blas_threads()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda at: CALLS[name](graph, model, tmp_path / f"{at}.html"), range(8)))
        assert blas_threads() == before
    ignored = {call.args[1] for call in added.call_args_list if call.args[0] == "ignore" and call.args[1:]}
    assert not [kind for kind in ignored if issubclass(kind, UserWarning)]
    left = [kind for action, message, kind, *_ in warnings.filters if action == "ignore" and not message]
    assert not [kind for kind in left if issubclass(cn.CanonodeWarning, kind)]
