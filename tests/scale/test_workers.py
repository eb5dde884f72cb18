from concurrent.futures import ThreadPoolExecutor

import torch

from canonode.scale.workers import in_parallel


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_workers_share_the_threads_and_leave_other_threads_all_of_them():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        results = in_parallel(lambda item: (item, torch.get_num_threads()), range(20), 2)
        first = next(results)
        assert threads_of_a_new_thread() == 4
        assert [first, *results] == [(item, 2) for item in range(20)]
    finally:
        torch.set_num_threads(before)
