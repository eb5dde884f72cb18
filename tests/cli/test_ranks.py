"""How ranks meet, choose their devices and lose each other, with real processes."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import distributed as dist

import canonode as cn
from canonode.scale.distributed.meeting import Meeting, Offer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
EMBED = ["embed", "store", "--dim", "8", "-o", "out.npz"]
ON_THE_CPU = [*EMBED, "--device", "cpu"]

UNDER_TORCHRUN = """
from canonode.scale.distributed import meeting
os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"
"""
WITH_GPUS = f"""
import runpy
os.environ.pop("LOCAL_RANK", None)
gpus = runpy.run_path({str(Path(__file__).parents[1] / "pretend_gpu.py")!r})["pretending"]
def main(arguments, main=main):
    with gpus(names[rank]) as rules:
        code = main(arguments)
    print("Used", sorted(rules.used), "over", "NCCL" if rules.is_nccl else "gloo", flush=True)
    return code
"""
IN_NAMESPACES = """
import ctypes
assert ctypes.CDLL(None).setns(os.open(f"/run/netns/{namespaces[rank]}", os.O_RDONLY), 0) == 0
os.environ.update(MASTER_ADDR="192.0.2.1", GLOO_SOCKET_IFNAME="wire")
"""
CUTTING_THE_LINK = """
import itertools, subprocess
def fill_(*values, fill_=halo.Halo.fill_, calls=itertools.count()):
    if next(calls) == 4 and rank == 1:
        subprocess.run("ip link set wire down".split(), check=True)
    return fill_(*values)
halo.Halo.fill_ = fill_
"""
SIDE_BY_SIDE = """
from canonode.methods import on_stores
from canonode.scale.distributed import shared_panels
shared_panels.FEWEST_ROWS = 0
# Neither messages of rows nor a lone writer may be needed.
halo.Halo.__init__ = on_stores.write_blocks = None
on_stores.SAMPLE_ROWS = 50
on_stores.warn_if_collapsed = lambda sample: on_stores.np.save("sample", sample)
"""


def assert_vectors_of_one_process(run, *options, file="out.npz"):
    found = cn.read_vectors(file).vectors
    run(*ON_THE_CPU, *options)
    np.testing.assert_allclose(found, cn.read_vectors("out.npz").vectors, atol=2e-3)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs Linux")
def test_ranks_on_one_machine_share_their_panels_and_each_writes_its_rows(run, launch, store):
    codes, logs = launch(*ON_THE_CPU, "-o", "out.parquet", n_ranks=3, prelude=SIDE_BY_SIDE)
    assert codes == [0, 0, 0], logs
    assert_vectors_of_one_process(run, file="out.parquet")
    joint = cn.read_vectors("out.parquet")
    np.testing.assert_array_equal(joint.ids, cn.read_vectors("out.npz").ids)
    np.testing.assert_array_equal(np.load("sample.npy"), joint.vectors[::8])


@pytest.fixture
def torchruns_table():
    """Torchrun itself holds the table of keys, of which each rank is a client, and keeps it over restarts."""
    return dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)


def test_a_rank_that_never_joins_is_awaited_only_so_long(launch, store, torchruns_table):
    prelude = f"{UNDER_TORCHRUN}meeting.LONGEST_START = 1\nif rank == 1: sys.exit(7)"
    codes, logs = launch(*ON_THE_CPU, n_ranks=3, prelude=prelude, port=torchruns_table.port)
    assert codes == [2, 7, 2]
    assert all("rank 1 did not come within 1 s" in log for log in logs[::2])


def test_a_rank_that_dies_as_the_group_forms_is_given_up(launch, store, torchruns_table):
    prelude = f"{UNDER_TORCHRUN}if rank: meeting.dist.init_process_group = lambda *_, **__: os._exit(7)"
    codes, logs = launch(*ON_THE_CPU, n_ranks=2, prelude=prelude, port=torchruns_table.port, silence=1)
    assert codes == [2, 7]
    assert "nothing was heard from rank 1" in logs[0]


def test_restarted_ranks_meet_among_old_keys_whatever_their_counts(run, launch, store, torchruns_table):
    ranks = {"n_ranks": 2, "port": torchruns_table.port}
    assert launch(*ON_THE_CPU, **ranks, prelude=UNDER_TORCHRUN, fate=("exchange", 1, "SIGKILL"))[0][0] == 2
    # Only the machine whose rank failed counts a restart. The other rank comes first, and finds the old keys.
    restarted = "os.environ['TORCHELASTIC_RESTART_COUNT'] = str(rank); import time; time.sleep(rank / 2)"
    codes, logs = launch(*ON_THE_CPU, **ranks, prelude=UNDER_TORCHRUN + restarted)
    assert codes == [0, 0], logs
    assert_vectors_of_one_process(run)


def test_rank_0_writes_alone_if_the_others_fail_at_it(run, launch, store):
    prelude = "from canonode.scale.distributed import joint_file\njoint_file._SPARE_A_ROW = -20 * rank"
    prelude += "\njoint_file._ALIGNMENT = joint_file._SPARE_A_BLOCK = 1"
    codes, logs = launch(*ON_THE_CPU, "-o", "out.parquet", n_ranks=2, prelude=prelude)
    assert codes == [0, 0], logs
    assert_vectors_of_one_process(run, file="out.parquet")


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (["ab", "ab"], [0, 1]),
        (["ab", "ab", "cd", "cd"], [0, 1, 0, 1]),
        (["a", "b"], [0, 0]),
        (["ab", "a"], [1, 0]),
        (["a", "a", ""], [0, None, None]),
    ],
)
def test_no_two_ranks_take_the_same_gpu(seen, expected):
    offers = [Offer({name: index for index, name in enumerate(names)}, False) for names in seen]
    assert Meeting(None, "", offers).gpus() == expected


needs_pretence = pytest.mark.skipif(torch.cuda.is_available(), reason="would mix pretend GPUs with real ones")


@needs_pretence
@pytest.mark.parametrize("method", ["auto", "cca-ssg --set epochs=2 --set precision=float32"])
def test_ranks_without_a_local_rank_take_a_gpu_each(run, launch, store, method):
    options = ["--method", *method.split()]
    codes, logs = launch(*EMBED, *options, n_ranks=2, prelude=f"names = ['ab', 'ab']{WITH_GPUS}")
    assert codes == [0, 0], logs
    assert [log.splitlines()[-1] for log in logs] == ["Used [0] over NCCL", "Used [1] over NCCL"]
    assert_vectors_of_one_process(run, *options)


@needs_pretence
def test_if_one_rank_has_no_gpu_all_take_the_cpu(launch, store):
    codes, logs = launch(*EMBED, n_ranks=2, prelude=f"names = ['a', '']{WITH_GPUS}")
    assert codes == [0, 0], logs
    assert "Note: No GPU is left for rank 1, so all ranks work on the CPU." in logs[0]
    assert all(log.endswith("Used [] over gloo\n") for log in logs)


@needs_pretence
def test_ranks_that_were_told_to_take_the_same_gpu_are_all_refused(launch, store):
    codes, logs = launch(*EMBED, "--device", "cuda:0", n_ranks=2, prelude=f"names = ['ab', 'ab']{WITH_GPUS}")
    assert codes == [2, 2]
    assert all("Error: No GPU is left for rank 1" in log for log in logs)


def ip(command, check=True):
    return subprocess.run(["ip", *command.split()], check=check, capture_output=True, text=True)


@pytest.fixture
def namespaces():
    """Two networks of their own, with one wire between them and none to anything else."""
    names = [f"canonode-{secrets.token_hex(4)}" for _ in range(2)]
    if not shutil.which("ip"):
        pytest.skip("needs the program ip")
    try:
        for command in (
            *(f"netns add {name}" for name in names),
            f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}",
        ):
            if (outcome := ip(command, check=False)).returncode:
                pytest.skip(f"this machine allows no network namespaces: {outcome.stderr.strip()}")
        for host, name in enumerate(names, 1):
            for command in (f"address add 192.0.2.{host}/24 dev wire", "link set lo up", "link set wire up"):
                ip(f"-n {name} {command}")
        yield names
    finally:
        for name in names:
            ip(f"netns delete {name}", check=False)


def test_ranks_on_two_networks_stop_when_the_link_is_cut_and_resume_once_it_is_back(
    run, launch, store, namespaces
):
    command, prelude = [*ON_THE_CPU, "--checkpoint", "kept"], f"namespaces = {namespaces}{IN_NAMESPACES}"
    codes, logs = launch(*command, n_ranks=2, prelude=prelude + CUTTING_THE_LINK, silence=2)
    assert codes == [2, 2]
    assert "nothing was heard from rank 1" in logs[0]
    assert "nothing was heard from rank 0" in logs[1]
    assert not Path("out.npz").exists()
    ip(f"-n {namespaces[1]} link set wire up")
    codes, logs = launch(*command, n_ranks=2, prelude=prelude)
    assert codes == [0, 0], logs
    assert "Resuming" in logs[0]
    assert_vectors_of_one_process(run)
