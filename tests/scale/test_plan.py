import shutil
from types import SimpleNamespace

import psutil
import pytest
import torch

import canonode as cn
from canonode.files.resources import available_memory, parse_size
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, MemoryPlan, Size, require_disk

LARGE = Size(10**7, 10**8, 128, 4 * 128 * 10**7)


def plan_for(size, memory, n_ranks=1, durable=False):
    needs = cn.GraphCCA(n_components=128)._needs(size)
    return MemoryPlan.choose(
        size, needs, Budget(int(memory), True), n_ranks, torch.device("cpu"), durable=durable
    )


@pytest.mark.parametrize(
    ("text", "size"),
    [("6GB", 6 * 10**9), ("512m", 512 * 10**6), (" 1.5 GiB", 3 * 2**29), (".5T", 5 * 10**11)],
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size("--memory", text) == size


@pytest.mark.parametrize("text", ["6", "GB", "0GB", "-1GB", "6,5GB", "lots", "", "9" * 400 + "GB"])
def test_a_size_without_a_clear_meaning_is_refused(text):
    with pytest.raises(cn.InputError, match=r"--memory is .* such as 6GB"):
        parse_size("--memory", text)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "max", "memory.current": "5"}, 8_192_000),
        ("0::/", {"memory.max": "900", "memory.current": "500"}, 430),
        ("0::/", {"memory.max": "max", "memory.high": "800", "memory.current": "500"}, 330),
        ("0::/", {"memory.max": "900", "memory.high": "max", "memory.current": "500"}, 430),
        (
            "0::/jobs/7",
            {"jobs/memory.max": "900", "jobs/memory.high": "750", "jobs/memory.current": "700"},
            80,
        ),
        ("0::/jobs/7", {"jobs/memory.max": "900", "jobs/memory.current": "700"}, 230),
        (
            "5:cpu:/\n4:memory:/docker/abc",
            {"memory/memory.limit_in_bytes": "900", "memory/memory.usage_in_bytes": "500"},
            407,
        ),
    ],
)
def test_a_containers_limit_counts_and_its_page_cache_does_not(
    tmp_path, monkeypatch, membership, files, expected
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8_192_000))
    contents = {"proc/self/cgroup": membership}
    contents |= {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        stat = "anon 99\nactive_file 10\ninactive_file 20\ntotal_inactive_file 7\n"
        (tmp_path / name).with_name("memory.stat").write_text(stat)
    assert available_memory(tmp_path) == expected


@pytest.mark.parametrize("memory", [1.3e9, 2e9, 6e9, 12e9, 64e9])
def test_panels_and_what_stays_in_memory_fit_the_budget(memory):
    layout = plan_for(LARGE, memory).layout
    assert BASELINE_BYTES + 2 * 4 * LARGE.n_nodes * layout.panel_width + layout.room <= memory
    assert layout.room >= 0


def test_more_memory_means_wider_panels_and_less_disk():
    plans = [plan_for(LARGE, memory) for memory in (2e9, 6e9, 64e9)]
    assert [plan.layout.panel_width for plan in plans] == [12, 64, 128]
    assert plans[0].scratch_bytes > 4 * 128 * LARGE.n_nodes
    assert plans[2].scratch_bytes == 0 < plan_for(LARGE, 64e9, durable=True).scratch_bytes


def test_too_little_memory_is_refused_with_both_numbers():
    with pytest.raises(cn.InputError, match=r"10,000,000 nodes .* at least 1\.\d GB .* 900 MB allowed"):
        plan_for(LARGE, 9e8)


def test_demands_on_one_disk_add_up(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=5 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    require_disk((tmp_path, 4e9, "scratch"))
    with pytest.raises(
        cn.InputError, match=r"5\.0 GB free.* 4\.0 GB for scratch and 2\.0 GB for the vectors"
    ):
        require_disk((tmp_path, 4e9, "scratch"), (tmp_path.parent, 2e9, "the vectors"))
