"""Ordinary uses of Python's GPU packages. Usage: frameworks.py FUNCTION"""

import gc
import hashlib
import os
import sys


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def cupy_loop():
    import cupy

    cupy.cuda.set_allocator(None)
    values = cupy.arange(1 << 20, dtype=cupy.float32)
    for _ in range(50):
        values = values * 0.99 + 1.0
    print(digest(values.get()))


def numba_arrays():
    os.environ["NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT"] = "0"  # or it frees in batches
    import numpy
    from numba import cuda

    for number in range(20):
        staging = cuda.pinned_array(1 << 18, dtype=numpy.int32)
        staging[:] = numpy.arange(1 << 18) * number
        device = cuda.to_device(staging)
        print(digest(device.copy_to_host()))
        del staging, device
        gc.collect()  # Numba's arrays are held by reference cycles


def jax_sum():
    import jax
    import jax.numpy as jnp

    if jax.default_backend() != "gpu":
        sys.exit(77)
    print(int((jnp.arange(1 << 20) % 7).sum()))


def torch_training():
    import torch
    from torch import nn

    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10)).cuda()
    inputs, targets = torch.randn(128, 256).cuda(), torch.randn(128, 10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(50):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        print(loss.item().hex())


def torch_profiler():
    import torch
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        values = torch.ones(1 << 20, device="cuda")
        for _ in range(20):
            values = values + 1
        torch.cuda.synchronize()
    names = [event.name for event in profiler.events()]
    print(digest(values.cpu().numpy()))
    print("kernels", sum("elementwise_kernel" in name for name in names))
    print("cudaMalloc", names.count("cudaMalloc"))


def add_one(queue):
    for tensor in iter(queue.get, None):
        tensor += 1
        tensor.sum().item()  # waits for the device


def torch_sharing():
    import torch
    import torch.multiprocessing

    context = torch.multiprocessing.get_context("spawn")
    queue = context.SimpleQueue()
    child = context.Process(target=add_one, args=(queue,))
    child.start()
    tensors = [torch.arange(count, device="cuda") for count in (10, 1 << 16, 1 << 23)]
    torch.cuda.synchronize()
    for item in (*tensors, None):
        queue.put(item)
    child.join()
    print("child", child.exitcode)
    print("added", [int(each.sum()) - sum(range(len(each))) == len(each) for each in tensors])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
