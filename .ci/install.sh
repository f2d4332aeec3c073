# shellcheck shell=bash
# Part of ./bootstrap: installs what a command needs and the machine lacks, and says so first.
# Only system packages go outside build/.

readonly build_packages=(
    autoconf automake g++ gcc libc6-dev make pkg-config
    libck-dev libcriterion-dev libelf-dev libjansson-dev liblz4-dev liburing-dev libxxhash-dev
    libzstd-dev
)
readonly python_packages=(ca-certificates python3-venv)
readonly test_packages=(
    clang-14
    fio
    libclang-rt-14-dev
    openmpi-bin
    spin
)
readonly bench_packages=(fio strace)
# Named by version, since each release formats and warns differently.
readonly lint_packages=(clang-format-14 clang-tidy-14 shellcheck)

readonly venv=$PWD/build/venv
readonly pypi_cuda=$PWD/build/cuda

# A name counts as present when another package provides it, as pkgconf does pkg-config.
installed_package_names() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr -s ', ' '\n'
}

install_system_packages() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get here, so install your system's equivalents of: $*"
        return
    fi
    local installed package missing=() as_root=()
    installed=$(installed_package_names)
    for package; do
        grep -qxF -- "$package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        command -v sudo >/dev/null ||
            die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "about to install with apt-get: ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get -qq update || say "apt-get update failed; trying the lists at hand"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null ||
        die "apt-get could not install: ${missing[*]}"
}

create_venv() {
    [[ -x $venv/bin/python && -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
}

# install_from_pypi FOLDER PINS [PIP OPTION...]
# A record of the pins in FOLDER, written last, lets a rerun skip pip and the network.
install_from_pypi() {
    local folder=$1 pins=$2 record=$1/installed-pins.txt
    shift 2
    [[ -f $record && $(<"$record") == "$pins" ]] && return
    say "about to install from PyPI into $folder: ${pins//$'\n'/ }"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" \
        --requirement /dev/stdin <<<"$pins" || die "pip could not install them"
    printf '%s\n' "$pins" >"$record"
}

read_pins() {
    grep -hv '^#' "$@"
}

install_python_packages() {
    create_venv
    "$venv/bin/python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "the tests need Python 3.11 or later; put one first on PATH and remove $venv"
    local lists
    mapfile -t lists < <(find .ci examples tests/bench tests/e2e -name requirements.txt | sort)
    install_from_pypi "$venv" "$(read_pins "${lists[@]}")"
}

# Only this one program, since installing its package would start a server. Its test skips without.
fetch_promtool() {
    local tools=$PWD/build/tools
    if [[ -x $tools/promtool ]] || command -v promtool >/dev/null; then
        return
    fi
    say "about to unpack promtool from Debian's prometheus package into $tools"
    mkdir -p "$tools"
    (cd "$tools" && apt-get -qq download prometheus 2>/dev/null &&
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool) ||
        say "promtool could not be fetched"
    rm -f "$tools"/prometheus_*.deb
}

# A toolkit can be installed in parts, and the profiler's header is a part of its own.
is_cuda_13() {
    [[ -x $1/bin/nvcc && -f $1/include/cudaProfiler.h ]] &&
        grep -qs '^#define CUDA_VERSION 13' "$1/include/cuda.h"
}

# Prints the machine's own toolkit, if it has one, looking where configure does.
system_toolkit() {
    local nvcc root
    for nvcc in "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "$(command -v nvcc)" /usr/local/cuda/bin/nvcc; do
        [[ -x $nvcc ]] || continue
        root=$(dirname "$(dirname "$(readlink -f "$nvcc")")")
        if is_cuda_13 "$root"; then
            echo "$root"
            return
        fi
    done
}

# Exports CUDA_ROOT, the toolkit's folder.
install_for() {
    local command=$1 packages=("${build_packages[@]}") needs_python=false
    [[ $command == test || $command == bench || $command == lint ]] && needs_python=true
    CUDA_ROOT=$(system_toolkit)
    export CUDA_ROOT

    [[ -z $CUDA_ROOT ]] || $needs_python && packages+=("${python_packages[@]}")
    [[ $command == test ]] && packages+=("${test_packages[@]}")
    [[ $command == bench ]] && packages+=("${bench_packages[@]}")
    [[ $command == lint ]] && packages+=("${lint_packages[@]}")
    install_system_packages "${packages[@]}"
    [[ $command == test ]] && fetch_promtool

    if [[ -z $CUDA_ROOT ]]; then
        create_venv
        install_from_pypi "$pypi_cuda" "$(read_pins .ci/cuda-requirements.txt)" \
            --target "$pypi_cuda" --upgrade
        CUDA_ROOT=$pypi_cuda/nvidia/cu13
    fi
    if $needs_python; then
        install_python_packages
    fi
}
