# shellcheck shell=bash
# What the other scripts share. They source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/schedd
# Debian's own: a python3 found on the path may not see Debian's packages.
python=/usr/bin/python3
export root cache python
export PYTHONDONTWRITEBYTECODE=1
# Lets checkouts in different folders share compiled files.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo; run as root: $*"
  fi
}

update_package_lists() {
  [ -n "${package_lists_updated:-}" ] || as_root apt-get update -qq >&2
  package_lists_updated=1
}

# Installs those of the Debian packages that are missing. On other systems it does nothing, and
# what is missing shows up in the build.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Unpacks a Debian package's /usr into a folder of the cache, unless that is there already.
unpack_package() {
  local package=$1 folder=$cache/$2 scratch
  [ ! -d "$folder" ] || return 0
  mkdir -p "$cache"
  scratch=$(mktemp -d "$cache/unpack.XXXXXX")
  update_package_lists
  (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" &&
    dpkg-deb -x ./*.deb unpacked && mv -T unpacked/usr "$folder") >&2 || die "cannot fetch $package"
  rm -rf "$scratch"
}

# Installs what building needs, and configures the named CMake preset.
configure() {
  need_packages g++ cmake ninja-build ccache mold libcli11-dev libfmt-dev libsqlite3-dev \
    libssl-dev libyaml-dev nlohmann-json3-dev prometheus-cpp-dev libcurl4-openssl-dev zlib1g-dev \
    libarchive-dev libsimdjson-dev libxxhash-dev libzstd-dev nettle-dev
  local options=()
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    # Debian 12 cannot have Boost 1.81 installed beside scikit-learn, which pulls in Boost 1.74.
    # Only its headers are needed.
    unpack_package libboost1.81-dev boost-1.81
    options+=("-DBoost_INCLUDE_DIR=$cache/boost-1.81/include")
  else
    need_packages libboost-dev
  fi
  cmake -S "$root" --preset "$1" --log-level=WARNING "${options[@]}" >/dev/null
}

need_example_packages() {
  need_packages python3 python3-torch python3-sklearn python3-optuna
}

need_test_packages() {
  need_example_packages
  need_packages catch2 python3-pytest python3-pytest-xdist python3-pip python3-setuptools \
    python3-wheel python3-pandas curl git iproute2 openssl procps sqlite3 wrk zstd
  # Installing Prometheus would start a monitoring service that nobody asked for, so it is only unpacked.
  if ! command -v promtool >/dev/null; then
    unpack_package prometheus prometheus
    export PATH=$PATH:$cache/prometheus/bin
  fi
}

# Runs the simulator's seeds from 1 to COUNT, a share on each core.
# Usage: run_seeds BUILD_PATH COUNT
run_seeds() {
  local simulator=$1/tests/schedd-simulator count=$2 shares share
  # A share of 150 or more also checks that it has met every kind of work and fault.
  shares=$((count / 150 < $(nproc) ? count / 150 : $(nproc)))
  shares=$((shares > 0 ? shares : 1))
  for ((share = 0; share < shares; share++)); do
    echo "$((count * share / shares + 1))-$((count * (share + 1) / shares))"
  done | xargs -P "$shares" -n 1 "$simulator" --seeds || die "the simulator has found a fault"
  cmp <("$simulator" --seed 1) <("$simulator" --seed 1) || die "one seed gave two transcripts"
}

# Usage: run_tests PRESET BUILD_FOLDER WORKERS [PYTEST ARGUMENTS]...
run_tests() {
  local preset=$1 build=$root/$2 workers=$3
  shift 3
  need_test_packages
  configure "$preset"
  cmake --build "$build" --target all unit_tests schedd-simulator
  "$build/tests/unit_tests"
  run_seeds "$build" 300
  cd "$root/tests" || return
  TEST_BIN_DIR=$build/bin "$python" -m pytest -q -p no:cacheprovider -n "$workers" "$@"
}
