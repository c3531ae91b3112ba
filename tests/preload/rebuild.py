"""Builds the shim another way, beneath a build folder, and runs the scenarios that depend on how
it was compiled. Usage: rebuild.py unoptimised|aarch64 BUILD CUDA_ROOT MESON

aarch64 needs a cross compiler, qemu, and Debian's libunwind-dev:arm64, either installed or
unpacked with its dependencies in the folder that ARM64_PACKAGES names.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SKIPPED = 77
SYSROOT = "/usr/aarch64-linux-gnu"
PACKAGES = Path(os.environ.get("ARM64_PACKAGES", "/"))
HEADERS = PACKAGES / "usr/include/aarch64-linux-gnu"
LIBRARIES = f"{PACKAGES}/usr/lib/aarch64-linux-gnu:{PACKAGES}/lib/aarch64-linux-gnu"

# Only headers are taken from this machine's libraries: the shim links none of them.
CROSS_FILE = f"""
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
pkgconfig = 'pkg-config'
[built-in options]
c_args = ['-isystem', '{HEADERS}', '-idirafter', '/usr/include']
pkg_config_path = '{PACKAGES}/usr/lib/aarch64-linux-gnu/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def main() -> int:
    way, build, cuda_root, *meson = sys.argv[1:]
    folder = Path(build).resolve() / "rebuilt" / way
    options = ["-Dgpu_programs=disabled", f"-Dtoolkit={cuda_root}"]
    chosen = ["loader.c", "sites.c", "routes.c"]
    folder.mkdir(parents=True, exist_ok=True)
    if way == "aarch64":
        has_tools = shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")
        if not (has_tools and (HEADERS / "libunwind-aarch64.h").exists()):
            print("skipped: needs aarch64-linux-gnu-gcc, qemu-aarch64 and libunwind-dev:arm64")
            return SKIPPED
        (folder / "cross.ini").write_text(CROSS_FILE)
        options += ["--cross-file", str(folder / "cross.ini")]
        chosen = ["--emulator", f"qemu-aarch64 -L {SYSROOT}", *chosen]
        os.environ["LD_LIBRARY_PATH"] = LIBRARIES
    else:
        options += ["-Doptimization=0"]
    if not (folder / "build.ninja").exists():
        subprocess.run([*meson, "setup", *options, folder, HERE.parents[1]], check=True)
    subprocess.run(["ninja", "-C", folder, "preload-programs"], check=True)
    command = [
        sys.executable,
        str(HERE / "run.py"),
        "--build",
        str(folder),
        "--variants",
        "bare,auto",
    ]
    return subprocess.run([*command, *chosen], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
