import numpy as np
import pandas as pd
import pytest

from canonode import CanonodeWarning, Graph, InputError, read_graph, to_frame

pytestmark = pytest.mark.filterwarnings("error")


def index_of(ids, kind):
    return to_frame(Graph.from_arrays(1 - np.eye(2), ids=ids), np.eye(2), ids=kind).index.tolist()


def test_digits_from_a_csv_file_get_a_warning_and_join_as_integers(write):
    graph, vectors = read_graph(write("source,target\n1,2\n2,10\n")), np.c_[[1.0, 2, 10]]
    with pytest.warns(CanonodeWarning, match="ids=int") as caught:
        assert to_frame(graph, vectors).index.tolist() == ["1", "2", "10"]
    assert caught[0].filename == __file__
    joined = pd.DataFrame({"id": [10, 1]}).join(to_frame(graph, vectors, ids=int), on="id")
    assert joined["v0"].tolist() == [10, 1]


def test_the_type_of_the_ids_is_the_users_choice():
    assert index_of([1, 2], str) == index_of(["1", "2"], str) == ["1", "2"]
    assert index_of([7, -2], None) == index_of(["007", "-2.0"], int) == [7, -2]
    assert index_of(["1", str(2**63 + 1)], int) == [1, 2**63 + 1]
    assert index_of(["1", "a"], None) == ["1", "a"]
    for ids, kind, message in [(["1", "a"], int, "'a' is not"), (["7", "07"], int, "one integer")]:
        with pytest.raises(InputError, match=message):
            index_of(ids, kind)
    with pytest.raises(InputError, match="Give int or str"):
        index_of([1, 2], float)


def test_a_side_of_integers_is_converted_beside_one_of_text(write):
    graph = read_graph(write("user,item\n1,a\n2,a\n2,5\n"), bipartite=True)
    vectors = np.c_[[float(i) if i.isdigit() else 0 for i in graph.ids]]
    with pytest.warns(CanonodeWarning, match="ids=int"):
        to_frame(graph, vectors)
    frame = to_frame(graph, vectors, ids=int)
    assert set(frame.loc["item"].index) == {"a", "5"}
    assert pd.DataFrame({"id": [2, 1]}).join(frame.loc["user"], on="id")["v0"].tolist() == [2, 1]
