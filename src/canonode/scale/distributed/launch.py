"""What a launcher such as torchrun has said in the environment."""

import os


def rank_and_count() -> tuple[int, int]:
    """A cluster may set some of these names for every job, so it takes all three to make ranks."""
    rank, count = _number("RANK", -1), _number("WORLD_SIZE", 1)
    return (rank, count) if count > 1 and 0 <= rank < count and os.environ.get("MASTER_ADDR") else (0, 1)


def ranks_on_this_machine() -> int:
    return max(_number("LOCAL_WORLD_SIZE", 1), 1) if rank_and_count()[1] > 1 else 1


def local_rank() -> int | None:
    return None if (rank := _number("LOCAL_RANK", -1)) < 0 else rank


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else default
