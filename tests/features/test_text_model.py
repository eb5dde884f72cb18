import os
import sys

import numpy as np
import pytest

from canonode.errors import InputError, MissingExtraError
from canonode.features import Featurizer
from canonode.files.model_file import read_model, write_model

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = {
    "text": [
        "A puppy barks loudly",
        "Dogs are noisy pets",
        "Shares fell on Monday",
        "The stock market dropped",
        None,
    ]
}

needs_download = pytest.mark.skipif(
    not os.environ.get("CANONODE_REQUIRE_ALL_TESTS"),
    reason="downloads a model: set CANONODE_REQUIRE_ALL_TESTS",
)


def test_without_the_extra_the_error_gives_the_command(graph_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MissingExtraError, match="pip install sentence-transformers"):
        Featurizer.fit(graph_of(TEXTS), text_model="any")


def test_a_text_model_with_no_text_to_read_gets_a_note(graph_of):
    featurizer, _ = Featurizer.fit(graph_of({"x": [1, 5, 9]}), text_model="any")
    assert featurizer.notes == ("The text model 'any' was not used, because no column holds free text.",)


@needs_download
def test_texts_that_share_no_word_pair_up_by_meaning(graph_of, tmp_path):
    featurizer, matrix = Featurizer.fit(graph_of(TEXTS), text_model=MODEL)
    assert matrix.shape == (5, 384)
    assert (matrix[:4] @ matrix[:4].T - 9 * np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    assert not matrix[4].any()
    write_model(tmp_path / "m", featurizer.state())
    again = Featurizer.from_state(read_model(tmp_path / "m")).transform(graph_of({"text": TEXTS["text"][:2]}))
    np.testing.assert_allclose(again, matrix[:2], atol=1e-5)


@needs_download
@pytest.mark.parametrize("pickled", ["", "2_Dense"])
def test_pickled_weights_are_never_opened(graph_of, tmp_path, monkeypatch, pickled):
    import torch
    from safetensors.torch import load_file
    from sentence_transformers import SentenceTransformer, models

    model = SentenceTransformer(MODEL)
    SentenceTransformer(modules=[model[0], model[1], models.Dense(384, 8)]).save(str(tmp_path))
    weights = tmp_path / pickled / "model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was opened"))
    with pytest.raises(InputError, match="safetensors weights"):
        Featurizer.fit(graph_of(TEXTS), text_model=str(tmp_path))
