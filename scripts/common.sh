# shellcheck shell=bash
# Set-up shared by the scripts: packages, the CUDA toolkit and the build folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
meson=meson

say() { printf '%s\n' "$*" >&2; }

die() {
    say "$*"
    exit 1
}

has_command() { command -v "$1" >/dev/null; }

has_library() { has_command pkg-config && pkg-config --exists "$1"; }

# Looks for the thing itself, so that it may have come from anywhere.
has_package() {
    case $1 in
    build-essential) has_command cc && has_command c++ ;;
    ninja-build) has_command ninja ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    libcmocka-dev) has_library cmocka ;;
    libdw-dev) has_library libdw ;;
    libunwind-dev) has_library libunwind ;;
    libjson-c-dev) has_library json-c ;;
    chromium) has_command chromium || has_command chromium-browser || has_command google-chrome ;;
    groff-base) has_command groff ;;
    qemu-user) has_command qemu-aarch64 ;;
    gcc-aarch64-linux-gnu) has_command aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) [[ -e /usr/aarch64-linux-gnu/include/stdio.h ]] ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir 2>&1)/libclang_rt.fuzzer*" >/dev/null ;;
    *) has_command "$1" ;;
    esac
}

missing_packages() {
    local package
    for package; do
        has_package "$package" || echo "$package"
    done
}

apt_get() {
    local as_root=()
    if ((EUID != 0)); then
        has_command sudo || return 1
        as_root=(sudo)
    fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-remove \
        --no-install-recommends -o Acquire::http::Timeout=20 "$@" </dev/null >/dev/null
}

# Installs what is missing, as far as it can: one package that apt lacks does not stop the rest.
try_to_install() {
    local missing package
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) && has_command apt-get || return 0
    say "Installing ${missing[*]}"
    apt_get update || return 0
    apt_get install "${missing[@]}" && return 0
    for package in "${missing[@]}"; do
        apt_get install "$package" || true
    done
}

need_packages() {
    local missing
    try_to_install "$@"
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} == 0)) ||
        die "These are needed and could not be installed (the names are Debian's): ${missing[*]}"
}

want_packages() {
    local missing
    try_to_install "$@"
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} == 0)) || say "Going on without ${missing[*]}; tests that need them will skip."
}

pip_install() {
    if [[ ! -x $venv/bin/pip ]]; then
        need_packages python3-venv
        python3 -m venv "$venv"
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

has_recent_meson() { [[ $(meson --version 2>/dev/null) == [1-9]* ]]; }

# Ubuntu 22.04's Meson is too old.
need_meson() {
    has_recent_meson || try_to_install meson
    has_recent_meson && return
    [[ -x $venv/bin/meson ]] || pip_install 'meson>=1.0' || die "Meson 1.0 or newer is needed."
    meson=$venv/bin/meson
}

# Sets `toolkit` to the folder that holds include/cuda.h.
need_toolkit() {
    local beside_nvcc=
    has_command nvcc && beside_nvcc=$(dirname "$(dirname "$(realpath "$(command -v nvcc)")")")
    for toolkit in "${CUDA_HOME:-}" "$beside_nvcc" /usr/local/cuda /opt/cuda /usr; do
        [[ -n $toolkit && -f $toolkit/include/cuda.h ]] && return
    done
    die "The CUDA toolkit was not found: there is no include/cuda.h under \$CUDA_HOME, beside nvcc,
or under /usr/local/cuda, /opt/cuda or /usr.

If it is installed elsewhere, run this again with CUDA_HOME=/its/folder in front.
If not, add NVIDIA's package source as https://developer.nvidia.com/cuda-downloads shows for your
system (choose \"deb (network)\"), then run

    sudo apt-get update && sudo apt-get install cuda-toolkit-13-0

and run this again. That installs no driver, and works on a machine without a GPU."
}

set_up_machine() {
    need_toolkit
    need_packages build-essential ninja-build pkg-config python3 libcmocka-dev libdw-dev \
        libunwind-dev libjson-c-dev
    need_meson
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        say "$output"
        return 1
    }
}

# Usage: configure FOLDER [MESON OPTION...]
configure() {
    local folder=$1 again=()
    shift
    [[ -f $folder/build.ninja ]] && again=(--reconfigure)
    quietly "$meson" setup "${again[@]}" "$folder" "$root" -Dtests=enabled -Dtoolkit="$toolkit" "$@"
}

# Usage: compile FOLDER [TARGET...]
compile() {
    say "Building in $1"
    if [[ -t 1 ]]; then
        ninja -k 0 -C "$@"
    else
        quietly ninja -k 0 -C "$@"
    fi
}

has_card() { python3 "$root/tests/gpu/card.py"; }
