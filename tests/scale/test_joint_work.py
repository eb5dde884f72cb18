"""The file and the memory that ranks share. Threads stand in for the ranks."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import torch
from pyarrow import parquet

import canonode as cn
from canonode.files.stretch import Stretch
from canonode.methods.soundness import finite_vectors
from canonode.scale.distributed import joint_file, shared_panels
from canonode.scale.distributed.ranks import Ranks
from canonode.vectors.vector_blocks import write_blocks

BOUNDS = [0, 3000, 3001, 7000]
N_RANKS, N_ROWS = len(BOUNDS) - 1, BOUNDS[-1]
NUMBERS = np.random.default_rng(0).integers(2**62, size=N_ROWS)
KEYS = {
    "numbers": {"id": NUMBERS},
    "texts": {
        "id": [f"{number:x}é" * 3 for number in NUMBERS],
        "side": np.where(NUMBERS % 2, "user", "item"),
    },
}


def on_all_ranks(work):
    given, everyone = [None] * N_RANKS, threading.Barrier(N_RANKS, timeout=20)

    class Threads(Ranks):
        def sum_(self, tensor):
            given[self.rank] = tensor.clone()
            everyone.wait()
            tensor.copy_(sum(given))
            everyone.wait()
            return tensor

        def broadcast_(self, tensor, source=0):
            return self.sum_(tensor.mul_(self.rank == source))

    with ThreadPoolExecutor(N_RANKS) as pool:
        return list(pool.map(work, (Threads(rank, N_RANKS) for rank in range(N_RANKS))))


def write(path, keys, vectors, block_rows=500):
    def work(ranks):
        rows = slice(*BOUNDS[ranks.rank : ranks.rank + 2])
        blocks = torch.from_numpy(vectors[rows]).split(block_rows)
        own_path = None if ranks.rank else str(path)
        return joint_file.write_jointly(
            ranks, own_path, keys[rows], map(finite_vectors, blocks), len(blocks), "a space"
        )

    return on_all_ranks(work)


@pytest.mark.parametrize(
    ("kind", "width", "block_rows"), [("numbers", 128, 4096), ("numbers", 1, 20), ("texts", 9, 500)]
)
def test_a_joint_file_reads_as_one_that_was_written_alone(tmp_path, monkeypatch, kind, width, block_rows):
    # So that rounding up does not hide a part that outgrows its room.
    monkeypatch.setattr(joint_file, "_ALIGNMENT", 1)
    keys, vectors = pa.table(KEYS[kind]), np.random.default_rng(1).random((N_ROWS, width), np.float32)
    path, alone = tmp_path / "joint.parquet", tmp_path / "alone.parquet"
    assert all(write(path, keys, vectors, block_rows))
    write_blocks(alone, keys, [vectors], "a space")
    found = parquet.read_table(path, page_checksum_verification=True)
    assert found.equals(parquet.read_table(alone), check_metadata=True)
    np.testing.assert_array_equal(cn.read_vectors(path).vectors, vectors)
    assert duckdb.read_parquet(str(path)).fetchall() == duckdb.read_parquet(str(alone)).fetchall()


@pytest.mark.parametrize("fault", ["unseen", "outgrown", "full", "replaced", "not finite"])
def test_ranks_that_cannot_write_together_all_say_so_and_leave_the_earlier_file(tmp_path, monkeypatch, fault):
    vectors, add_footer, write_on = np.ones((N_ROWS, 64), np.float32), joint_file._add_footer, Stretch.write

    def fill_the_disk(stretch, data):
        if stretch.tell() > stretch.start + 1000 > 1000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_on(stretch, data)

    def keep_only_the_first_part(path, ends):
        os.truncate(path, ends[0])
        return add_footer(path, ends)

    changes = {
        "unseen": (os, "access", Mock(side_effect=[True, False, True])),
        "outgrown": (joint_file, "_SPARE_SHARE", -0.5),
        "full": (Stretch, "write", fill_the_disk),
        "replaced": (joint_file, "_add_footer", keep_only_the_first_part),
    }
    if fault in changes:
        monkeypatch.setattr(*changes[fault])
    else:
        vectors[[BOUNDS[1], -1]] = np.nan
    (path := tmp_path / "out.parquet").write_text("earlier")
    assert not any(write(path, pa.table(KEYS["numbers"]), vectors))
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.parquet": "earlier"}


needs_linux = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs Linux")


@needs_linux
def test_a_smoothing_never_begins_in_the_panel_that_a_slower_rank_still_reads():
    def work(ranks):
        panels, seen, last_read = shared_panels.SharedPanels(ranks, shared_panels.FEWEST_ROWS), [], None
        for width, steps in [(2, 1), (8, 3), (8, 2), (4, 1), (8, 4), (2, 1)]:
            pair = panels.pair(width, torch.float32, steps)
            assert last_read is None or pair[0].data_ptr() != last_read.data_ptr()
            pair[0][ranks.rank] = width * ranks.rank
            ranks.barrier()
            seen.append(pair[0][:N_RANKS, -1].tolist() == [0, width, 2 * width])
            ranks.barrier()
            last_read = pair[(steps - 1) % 2]
        return seen

    assert np.all(on_all_ranks(work))


@needs_linux
def test_if_one_rank_is_on_another_machine_none_shares_its_panels(monkeypatch):
    readlink, is_far = Path.readlink, iter([False, True, False])
    monkeypatch.setattr(Path, "readlink", lambda path: Path("another") if next(is_far) else readlink(path))
    pairs = on_all_ranks(lambda ranks: shared_panels.SharedPanels(ranks, 10**5).pair(2, torch.float32, 1))
    assert pairs == [[]] * N_RANKS
