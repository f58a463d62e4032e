# shellcheck shell=bash disable=SC2154 # lib.sh is sourced first
# Builds against conda-forge's glibc 2.28 and libraries, with this machine's compiler.

portable_build=$build/portable
packages=$portable_build/packages
sysroot=$packages/x86_64-conda-linux-gnu/sysroot

# package_field RECORD NAME, where the record is a file of conda-meta.
package_field() {
    grep -m1 -oP "^    \"$2\": \"\K[^\"]*" "$1"
}

# The texts are only in micromamba's cache, which may be emptied before the next bundle.
keep_licenses() {
    local record folder texts
    for record in "$packages"/conda-meta/*.json; do
        folder=$packages/licenses/$(basename "$record" .json)
        texts=$(package_field "$record" extracted_package_dir)/info/licenses
        mkdir -p "$folder"
        package_field "$record" license >"$folder/SPDX"
        [[ ! -d $texts ]] || cp -RL "$texts/." "$folder"
    done
    # Its COPYING only points to this.
    cp "$packages/share/doc/pcre2/LICENCE.md" "$packages"/licenses/pcre2-*/
}

# Prints the folder of licences for the package that holds the file $1.
licenses_of() {
    local record
    record=$(grep -lF "\"${1#"$packages"/}\"" "$packages"/conda-meta/*.json) ||
        die "$1 is from no package of scripts/requirements/portable.txt"
    echo "$packages/licenses/$(basename "$record" .json)"
}

# conda-forge has none. The demangler is linked statically, and asks nothing new of glibc.
borrow_libiberty() {
    local header
    header=$(cc -M -include libiberty/demangle.h -x c /dev/null | grep -o '[^ ]*/demangle\.h') ||
        die "--portable needs this machine's libiberty"
    ln -s "${header%/*}" "$packages/include/libiberty"
    ln -s "$(cc -print-file-name=libiberty.a)" "$packages/lib"
}

need_portable_packages() {
    local wanted=$root/scripts/requirements/portable.txt installed=$packages/portable.txt
    ! cmp -s "$wanted" "$installed" || return 0
    [[ $(uname -m) == x86_64 ]] || die "--portable is only for x86-64"
    command -v micromamba >/dev/null ||
        die "--portable needs micromamba on the PATH, to fetch glibc 2.28 and libraries built for it"
    say "installing scripts/requirements/portable.txt into $packages"
    rm -rf "$portable_build"
    # GLib has its prefix written into it, which must not be a folder of this machine's.
    micromamba create -q -y -p "$packages" --relocate-prefix /usr --no-deps \
        --override-channels -c conda-forge --file "$wanted" >&2 ||
        die "could not install scripts/requirements/portable.txt"
    ln -sf libglib-2.0.so.0 "$packages/lib/libglib-2.0.so" # else the machine's would be linked
    keep_licenses
    borrow_libiberty
    cp "$wanted" "$installed"
}

# -B and -L put the sysroot before the machine's glibc, which Debian's compiler would still find.
describe_toolchain() {
    cat <<END
[binaries]
c = ['cc', '--sysroot=$sysroot', '-B$sysroot/usr/lib64', '-L$sysroot/usr/lib64', '-L$packages/lib',
     '-isystem', '$packages/include', '-Wl,-rpath-link,$packages/lib:$sysroot/lib64']
pkgconfig = ['pkg-config', '--define-prefix']

[properties]
pkg_config_libdir = '$packages/lib/pkgconfig'
END
}

# compile_portable TARGET...
compile_portable() {
    local toolchain=$portable_build/toolchain.ini
    [[ -e $toolchain ]] || describe_toolchain >"$toolchain"
    PKG_CONFIG_PATH='' configure "$portable_build" --native-file "$toolchain" -Dtests=false \
        -Db_pch=true
    ninja -C "$portable_build" "$@" >&2
}
