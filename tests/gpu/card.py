"""What the GPU tests and the benchmark ask of the machine. As a command, exits 0 given a card."""

import ctypes
import os
import sys
from pathlib import Path


def has_card():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return False
    return count.value > 0


def bare_environment():
    """This process's environment, less anything that would load or configure the shim."""
    return {
        name: value
        for name, value in os.environ.items()
        if name != "LD_PRELOAD" and not name.startswith("POOLSHIM_")
    }


def shim_in(build):
    return Path(build).resolve() / "shim/libpoolshim.so"


if __name__ == "__main__":
    sys.exit(0 if has_card() else 1)
