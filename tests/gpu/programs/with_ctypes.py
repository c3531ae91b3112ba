"""Programs that reach the driver through ctypes. Usage: with_ctypes.py FUNCTION"""

import json
import sys
from ctypes import CDLL, Structure, byref, c_double, c_size_t, c_uint64, c_void_p, sizeof

MIB = 1 << 20
driver = CDLL("libcuda.so.1")


class Stats(Structure):
    """The first fields of poolshim_stats: a caller may know fewer than the shim does."""

    _fields_ = [
        ("calls", c_uint64),
        ("hits", c_uint64),
        ("hit_rate", c_double),
        *((f"{name}_bytes", c_uint64) for name in ("allocated", "live", "peak", "idle")),
        ("persistent_bytes", c_uint64),
    ]


def call(function, *arguments):
    if status := function(*arguments):
        sys.exit(f"{function.__name__} gave {status}")


def start_cuda():
    context = c_void_p()
    call(driver.cuInit, 0)
    call(driver.cuDevicePrimaryCtxRetain, byref(context), 0)
    call(driver.cuCtxSetCurrent, context)


def read_word(block):
    word = c_uint64(1)
    call(driver.cuMemcpyDtoH_v2, byref(word), block, c_size_t(8))
    return word.value


def pass_through_device(value):
    block = c_void_p()
    call(driver.cuMemAlloc_v2, byref(block), c_size_t(MIB))
    call(driver.cuMemcpyHtoD_v2, block, byref(c_uint64(value)), c_size_t(8))
    value = read_word(block)
    call(driver.cuMemFree_v2, block)
    return value


def ranks():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    start_cuda()
    total = world.allreduce(sum(map(pass_through_device, range(10 * (world.rank + 1)))))
    if world.rank == 0:
        print(world.size, "ranks, total", total)


def device_stats(shim):
    stats = Stats()
    call(shim.poolshim_get_stats, 0, byref(stats), c_size_t(sizeof(stats)))
    return {name: getattr(stats, name) for name, _ in Stats._fields_}


def api():
    shim, seen = CDLL(None), {}
    start_cuda()
    call(shim.poolshim_tag_push, b"from python")
    for value in range(1, 11):
        pass_through_device(value)
    call(shim.poolshim_tag_pop)
    seen["loop"] = device_stats(shim)

    kept, scratch, zero = c_void_p(), c_void_p(), 1
    call(shim.poolshim_malloc_persistent, byref(kept), c_size_t(MIB), 0, b"kept", zero)
    call(shim.poolshim_malloc_async, byref(scratch), c_size_t(MIB), None, b"scratch", zero)
    seen["scratch word"] = read_word(scratch)
    call(shim.poolshim_reset)
    seen["kept word"] = read_word(kept)
    seen["reset"] = device_stats(shim)

    call(shim.poolshim_free_persistent, kept)
    call(shim.poolshim_flush_device)
    seen["flushed"] = device_stats(shim)
    print(json.dumps(seen))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
