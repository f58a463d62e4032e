# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# Shared by the entry scripts: installs what is missing, and builds.
#   CCTRACE_BUILD  the build folder (default: build/ in the source tree)
#   CUDA_HOME      the toolkit to try (default: that of the nvcc on PATH, else /usr/local/cuda)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${CCTRACE_BUILD:-$root/build}")
venv=$build/venv
library=preload/libcctrace.so
analyzer=analyzer/cli/cctrace
product_packages=(build-essential meson ninja-build pkg-config scdoc libunwind-dev libdw-dev
    libelf-dev libglib2.0-dev libjansson-dev libiberty-dev libsqlite3-dev libxxhash-dev)
test_packages=(chromium clang git libclang-rt-dev libjemalloc2 mandoc openmpi-bin patchelf strace
    xz-utils)

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 2
}

# Other distributions name their packages differently; there, meson says what is missing.
need_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    say "installing ${missing[*]}"
    {
        "${as_root[@]}" apt-get -qq update &&
            "${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}"
    } >&2 || die "could not install packages; as root, run: apt-get install ${missing[*]}"
}

need_venv() {
    [[ -x $venv/bin/pip ]] && return
    need_packages python3-venv
    python3 -m venv "$venv"
}

# Meson looks for nvcc and headers only when it configures, so it must look again.
pip_install() {
    "$venv/bin/pip" install -q --disable-pip-version-check "$@" >&2
    [[ ! -e $build/build.ninja ]] || meson setup --reconfigure "$build" "$root" >/dev/null
}

# Installs scripts/requirements/$1.txt into the build folder's virtual environment.
need_wheels() {
    local wanted=$root/scripts/requirements/$1.txt installed=$venv/$1.txt
    if ! cmp -s "$wanted" "$installed"; then
        say "installing scripts/requirements/$1.txt into $venv"
        need_venv
        pip_install -r "$wanted"
        cp "$wanted" "$installed"
    fi
}

# Prints the path of a file that the toolkit keeps in its folder $1, or in CUPTI's.
toolkit_file() {
    local folder
    for folder in "$toolkit/$1" "$toolkit/extras/CUPTI/$1"; do
        [[ -e $folder/$2 ]] && echo "$folder/$2" && return
    done
    return 1
}

# NVIDIA's wheels lack what only a linker wants: lib64, unversioned names and the driver's stub.
complete_wheel_toolkit() {
    local file
    ln -sfn lib "$toolkit/lib64"
    for file in "$toolkit"/lib/libcu*.so.*; do
        ln -sf "${file##*/}" "${file%.so.*}.so"
    done
    mkdir -p "$toolkit/lib/stubs"
    [[ -e $toolkit/lib/stubs/libcuda.so ]] ||
        cc -E -P "$toolkit/include/cuda.h" | grep -oP '^\s*CUresult\s+\Kcu\w+' | sort -u |
        sed 's/.*/void &(void) {}/' |
            cc -shared -Wl,-soname,libcuda.so.1 -o "$toolkit/lib/stubs/libcuda.so" -x c -
}

# Sets $toolkit. Its arguments are the sets of wheels to use where the machine has no CUDA 13.
need_toolkit() {
    local nvcc wheels
    nvcc=$(realpath -m "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)")
    toolkit=${CUDA_HOME:-${nvcc%/bin/nvcc}}
    if grep -qsE 'define CUDA_VERSION +13[0-9]{3}' "$toolkit/include/cuda.h" &&
        toolkit_file include cupti.h >/dev/null; then
        return
    fi
    say "no CUDA 13 toolkit with CUPTI in $toolkit; using NVIDIA's wheels"
    for wheels; do
        need_wheels "$wheels"
    done
    toolkit=$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')/nvidia/cu13
    complete_wheel_toolkit
}

need_product_tools() {
    need_packages "${product_packages[@]}"
}

# configure FOLDER [MESON_OPTION...]
configure() {
    [[ -e $1/build.ninja ]] && return
    local log
    log=$(meson setup -Dtoolkit="$toolkit" "${@:2}" "$1" "$root" 2>&1) || die "$log"
}

# compile [TARGET...]; standard output is left to the caller's own result.
compile() {
    configure "$build"
    ninja -C "$build" "$@" >&2
}

has_gpu() {
    nvidia-smi --list-gpus 2>/dev/null | grep -q GPU
}

# The stand-in for CUPTI is built against these too, if they are there when meson looks.
need_other_cuda_headers() {
    local wanted folder
    for wanted in "$root"/scripts/requirements/cuda-1?.*.txt; do
        folder=$build/$(basename "$wanted" .txt)
        [[ -d $folder ]] || pip_install --target "$folder" -r "$wanted"
    done
}

# The interpreters whose frames the library reads; t is for free threading. Without micromamba, or
# where one cannot be had, its tests are skipped.
need_pythons() {
    local version folder abi
    command -v micromamba >/dev/null || return 0
    for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t; do
        folder=$build/pythons/$version abi=cp${version/./}
        [[ ! -x $folder/bin/python ]] || continue
        say "installing Python $version into $folder"
        micromamba create -q -y -p "$folder" --no-pyc --override-channels -c conda-forge \
            "python=${version%t}" "python_abi=${version%t}.*=*_$abi" >&2 ||
            say "could not install Python $version; its tests will be skipped"
    done
}

need_test_tools() {
    need_packages "${product_packages[@]}" "${test_packages[@]}"
    need_wheels tests
    need_toolkit cuda-headers cuda-demo cuda-testapps
    need_other_cuda_headers
    need_pythons
    export CUDA_HOME=$toolkit PATH=$toolkit/bin:$PATH
}

# run_tests BUILD_FOLDER [PYTEST_ARGUMENT...]
# A file stays on one worker, so what its fixtures build is built once and shared with no other.
# Tests on a GPU judge real timings, and so need the machine to themselves.
run_tests() {
    local workers=(--numprocesses="$(nproc)" --dist=loadfile --no-loadscope-reorder)
    ! has_gpu || workers=()
    (cd "$root" && CCTRACE_BUILD=$1 "$venv/bin/python" -m pytest "${workers[@]}" "${@:2}")
}
