"""Builds the shim another way, beneath a build folder, and runs the scenarios that depend on how
it was compiled. Usage: rebuild.py unoptimised|aarch64 BUILD CUDA_ROOT MESON"""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SKIPPED = 77
SYSROOT = "/usr/aarch64-linux-gnu"

# Only headers are taken from this machine's libraries: the shim links none of them.
CROSS_FILE = f"""
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
pkgconfig = 'pkg-config'
[built-in options]
c_args = ['-idirafter', '/usr/include', '-idirafter', '/usr/include/{platform.machine()}-linux-gnu']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""

# Without an aarch64 libunwind, libdw or C++ compiler, call sites and exceptions are left out.
ON_AARCH64 = ["next_chain_*", "lookups_*", "both_dlsym_*", "namesake_*", "interposer_*", "route_*"]


def main() -> int:
    way, build, cuda_root, *meson = sys.argv[1:]
    folder = Path(build).resolve() / "rebuilt" / way
    options = ["-Doptimization=0", "-Dgpu_programs=disabled", f"-Dtoolkit={cuda_root}"]
    chosen = ["loader.c", "sites.c", "routes.c"]
    folder.mkdir(parents=True, exist_ok=True)
    if way == "aarch64":
        if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
            print("skipped: needs aarch64-linux-gnu-gcc and qemu-aarch64")
            return SKIPPED
        (folder / "cross.ini").write_text(CROSS_FILE)
        options += ["--cross-file", str(folder / "cross.ini")]
        chosen = ["--emulator", f"qemu-aarch64 -L {SYSROOT}", *ON_AARCH64]
    if not (folder / "build.ninja").exists():
        subprocess.run([*meson, "setup", *options, folder, HERE.parents[1]], check=True)
    subprocess.run(["ninja", "-C", folder, "preload-programs"], check=True)
    command = [sys.executable, HERE / "run.py", "--build", folder, "--variants", "bare,auto"]
    return subprocess.run([*command, *chosen], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
