# Sourced by the other scripts: moves to the repository's root, and sets up what they need.
set -eu
cd "$(dirname "$0")/.."

# Installs those of the Debian packages named that are missing.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so the equivalents of these must be installed: $*" >&2
        return
    fi
    missing=
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing$missing" >&2
    apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
    [ "$(id -u)" = 0 ] || apt="sudo $apt"
    $apt update >&2 || true # a broken source may not be one that is needed
    $apt install -y --no-install-recommends $missing >&2
}

need_build_tools() {
    need_packages build-essential cmake pkg-config flex bison libjansson-dev libutf8proc-dev libxxhash-dev tzdata \
        libarchive-dev libbz2-dev liblz4-dev liblzma-dev libzstd-dev zlib1g-dev "$@"
}

# Makes .venv with the Python package's dependencies and the extras named, but not the package itself:
# the tests use the source tree and build/.
need_venv() {
    need_packages python3 python3-venv git
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    for extra; do
        cmp -s pyproject.toml ".venv/$extra.done" && continue
        echo "Installing the Python packages for '$extra' in .venv" >&2
        sed -n "s/^\(dependencies\|$extra\) = \[\(.*\)\]/\2/p" pyproject.toml | grep -o '"[^"]*"' | tr -d '"' |
            .venv/bin/pip install --quiet --no-compile --disable-pip-version-check -r /dev/stdin >&2
        cp pyproject.toml ".venv/$extra.done"
    done
}

# build FOLDER TARGETS [CMAKE OPTION...]
build() {
    folder=$1 targets=$2
    shift 2
    cmake -S . -B "$folder" "$@" >&2
    cmake --build "$folder" --parallel "$(nproc)" --target $targets >&2
}

# run_ctest FOLDER [CTEST OPTION...]
run_ctest() {
    # Older sanitizers cannot start in the wider random address space of newer kernels.
    fixed="setarch $(uname -m) -R"
    $fixed true 2>/dev/null || fixed=
    $fixed ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --test-dir "$@"
}
