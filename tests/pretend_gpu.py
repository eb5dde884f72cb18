"""GPUs for a machine that has none. The arithmetic is the CPU's, and CUDA's rules on mixing devices hold.

A storage that counts as on a GPU carries that GPU's number. This finds a tensor that was left on the wrong
device, and says nothing about kernels, speed or memory.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

FACTORIES = ["arange", "as_tensor", "empty", "eye", "full", "linspace", "ones", "tensor", "zeros"]
FACTORIES += ["rand", "randint", "randn", "randperm", "sparse_coo_tensor"]


def storage_of(tensor):
    with torch._C._DisableTorchDispatch():
        return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def gpu_of(tensor):
    return None if torch.nn.parameter.is_lazy(tensor) else getattr(storage_of(tensor), "gpu", None)


def placed(tensor, gpu):
    storage_of(tensor).gpu = gpu
    return tensor


def gpu_named(device):
    device = torch.device(device or "cpu")
    if device.type != "cuda":
        return None
    return torch.cuda.current_device() if device.index is None else device.index


class Rules(TorchDispatchMode):
    """`used` collects the GPUs that an operation ran on."""

    def __init__(self):
        super().__init__()
        self.used, self.is_nccl = set(), False

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name, leaves = operation.name(), tree_leaves((arguments, options))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        gpus = {gpu_of(tensor) for tensor in tensors}
        if name.startswith("c10d::") and (None in gpus) == self.is_nccl:
            raise RuntimeError(f"The back end takes no tensors of this device in {name}.")
        if name == "aten::copy_" or gpus <= {None}:
            return operation(*arguments, **options or {})
        if "mkldnn" in name or any(isinstance(leaf, torch.Generator) for leaf in leaves):
            raise RuntimeError(f"This {name} is for the CPU alone.")
        if name.startswith(("aten::index.", "aten::index_put", "aten::_index_put")):
            # The indices may be on the CPU.
            tensors = [arguments[0], *arguments[2:3]]
        # So may a single number, unless it is written to.
        bound = [one for one in tensors if one.dim() or (operation._schema.is_mutable and one is tensors[0])]
        gpu, *others = gpus - {None}
        if others or any(gpu_of(tensor) is None for tensor in bound):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}.")
        self.used.add(gpu)
        result = operation(*arguments, **options or {})
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                placed(leaf, gpu)
        return result


class Transfer(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, gpu):
        context.origin = gpu_of(tensor)
        return placed(tensor.clone(), gpu)

    @staticmethod
    def backward(context, gradient):
        return placed(gradient.clone(), context.origin), None


def moved(tensor, gpu):
    return tensor if gpu_of(tensor) == gpu else Transfer.apply(tensor, gpu)


def to(tensor, *arguments, copy=False, **options):
    if arguments and isinstance(arguments[0], Tensor):
        arguments = arguments[0].device, arguments[0].dtype
    device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
    tensor = torch._C.TensorBase.to(tensor, dtype=dtype, copy=copy)
    return tensor if device is None else moved(tensor, gpu_named(device))


def numpy(tensor, *, force=False):
    if gpu_of(tensor) is not None and not force:
        raise TypeError("can't convert a cuda tensor to numpy")
    return torch._C.TensorBase.numpy(tensor, force=force)


def device_of(tensor):
    return torch.device("cpu") if (gpu := gpu_of(tensor)) is None else torch.device("cuda", gpu)


def made_by(factory, *arguments, device=None, **options):
    if (gpu := gpu_named(device)) is None:
        return factory(*arguments, device=device, **options)
    if options.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for the generator.")
    return moved(factory(*arguments, **options), gpu)


@contextmanager
def pretending(names=("first",), capability=(9, 0), builds=("sm_80", "sm_90")):
    """A GPU for each of the `names`, which stand for their UUIDs. Gives the `Rules`."""
    rules, form_group = Rules(), torch.distributed.init_process_group

    def over_gloo(backend, device_id=None, **options):
        rules.is_nccl = backend == "nccl"
        form_group("gloo", **options)

    def properties(device):
        return SimpleNamespace(
            uuid=names[device if isinstance(device, int) else device.index], total_memory=2**33
        )

    cuda = {
        "is_available": lambda: bool(names),
        "device_count": lambda: len(names),
        "current_device": lambda: 0,
        "device": lambda device: patch("torch.cuda.current_device", lambda: device.index),
        "get_arch_list": lambda: list(builds),
        "get_device_capability": lambda _: capability,
        "get_device_name": lambda _: "Pretend GPU",
        "get_device_properties": properties,
        "mem_get_info": lambda _: (2**33, 2**33),
        "get_rng_state": lambda _: None,
        "set_rng_state": lambda *_: None,
        "default_generators": [torch.Generator() for _ in names],
    }
    members = {
        "to": to,
        "cpu": lambda tensor: moved(tensor, None),
        "numpy": numpy,
        "new_tensor": lambda like, data: torch.tensor(data, dtype=like.dtype, device=like.device),
        "device": property(device_of),
        "is_cpu": property(lambda tensor: gpu_of(tensor) is None),
    }
    factories = {name: partial(made_by, getattr(torch, name)) for name in FACTORIES}
    with ExitStack() as stack:
        for owner, changes in ((torch.cuda, cuda), (Tensor, members), (torch, factories)):
            stack.enter_context(patch.multiple(owner, **changes))
        stack.enter_context(patch("torch.distributed.init_process_group", over_gloo))
        yield stack.enter_context(rules)
