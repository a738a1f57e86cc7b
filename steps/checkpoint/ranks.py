"""Finds the ranks whose files are absent, from the files' names and the counts that the trainer recorded in them."""
from __future__ import annotations

import itertools
import re
from typing import Iterator

# The keys that tell how many ranks saved. Each is known below by the last word of its key.
COUNTS = re.compile(r"(?:^|\.)((?:[dm]p_)?world_size|mics_shard_size"
                    r"|(?<=args\.)(?:tensor|pipeline|expert)_model_parallel_size)$")
# A job that saves once for each node leaves gaps of a node's GPUs between its ranks.
FEWEST_GPUS_IN_A_NODE = 4


def numbered(names: list[str], pattern: str) -> dict[str, set[int]]:
    """The names that match, as families: each is a name with * for the pattern's group, and the numbers seen there."""
    families: dict[str, set[int]] = {}
    for name in names:
        match = re.search(pattern, name)
        if match:
            families.setdefault(name[:match.start(1)] + "*" + name[match.end(1):], set()).add(int(match[1]))
    return families


def absent(family: str, present: set[int], count: int, source: str) -> Iterator[str]:
    missing = list(itertools.islice((rank for rank in range(count) if rank not in present), 6))
    if missing:
        ranks = ", ".join(map(str, missing[:5])) + (" and more" if len(missing) > 5 else "")
        yield f"{family} is missing for rank {ranks} of {count} ({source})"


def deepspeed(names: list[str], counts: dict[str, int]) -> Iterator[str]:
    if "dp_world_size" not in counts:
        return
    # Under MiCS each group of that size holds a whole copy, and only the first group saves.
    setting = "mics_shard_size" if counts.get("mics_shard_size", 0) > 0 else "dp_world_size"
    for family, ranks in numbered(names, r"zero_pp_rank_(\d+)_mp_rank_\d+_(optim|model)_states\.pt$").items():
        yield from absent(family, ranks, counts[setting], setting)
    model_parallel = r"(?:^|/|zero_pp_rank_\d+_)mp_rank_(\d+)_(optim|model)_states\.pt$"
    for family, ranks in numbered(names, model_parallel).items():
        yield from absent(family, ranks, counts.get("mp_world_size", 1), "mp_world_size")


def megatron(names: list[str], counts: dict[str, int]) -> Iterator[str]:
    """Its older format has a folder mp_rank_TENSOR[_PIPELINE][_EXPERT] for each rank."""
    tensor, pipeline, expert = (f"{axis}_model_parallel_size" for axis in ("tensor", "pipeline", "expert"))
    file = r"/(model_optim_rng|distrib_optim)\.pt$"
    if counts.get(expert, 1) > 1:
        # Experts may be split otherwise than the other layers, so not every pair of ranks has a folder.
        last = {int(match[1]) for match in map(re.compile(r"mp_rank_[\d_]+_(\d+)" + file).search, names) if match}
        yield from absent("mp_rank_*", last, counts[expert], expert) if last else ()
        names = [re.sub(r"_\d+/model_optim_rng", "/model_optim_rng", name) for name in names if "optim_rng" in name]
    for setting, pattern in ((tensor, r"mp_rank_(\d+)(?:_\d+)?"), (pipeline, r"mp_rank_\d+_(\d+)")):
        for family, ranks in numbered(names, pattern + file).items():
            yield from absent(family, ranks, counts.get(setting, 1), setting)


def one_for_each_rank(names: list[str], counts: dict[str, int], expected: int) -> Iterator[str]:
    """A distributed checkpoint's own indexes, HuggingFace's random states, and files such as rank3.pt."""
    kinds = ((r"__(\d+)\.metadata$", ""), (r"rng_state_(\d+)\.pth$", "num_processes"),
             (r"(?<![a-z])(?<![dmpt]p_)(?<!lora[_-])rank[_-]?(\d+)(?!.*rank)", "world_size"))
    for pattern, setting in kinds:
        for family, ranks in numbered(names, pattern).items():
            stride = min(ranks - {0}, default=1)
            if expected:
                if len(ranks) != expected:
                    yield f"{family} is there for {len(ranks)} ranks, not {expected} (ranks)"
            elif stride >= FEWEST_GPUS_IN_A_NODE and ranks == set(range(0, stride * len(ranks), stride)):
                continue
            elif setting in counts:
                yield from absent(family, ranks, counts[setting], setting)
            else:
                yield from absent(family, ranks, max(ranks) + 1, "by the highest that is there")


def missing_ranks(names: list[str], counts: dict[str, int], expected: int) -> Iterator[str]:
    """`expected` is the operator's count of the ranks that each write a file; 0 for none."""
    yield from deepspeed(names, counts)
    yield from megatron(names, counts)
    yield from one_for_each_rank(names, counts, expected)
