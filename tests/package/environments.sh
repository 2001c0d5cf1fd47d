#!/usr/bin/env bash
# Install in .venv/package what checks the built collection, or with `lock`, pin it again.
# Further arguments name environments. By default all are taken.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/environments.sh

# Each environment in pins/, and its Python.
declare -A PYTHONS=([tools]=3.11 [ansible-oldest]=3.11 [ansible-newest]=3.13 [host]=3.9)

lock() {
  .venv/bin/uv pip compile -q --universal --python-version "$2" --no-header --no-annotate \
    "tests/package/pins/$1.in" -o "tests/package/pins/$1.txt"
}

install() {
  install_pinned ".venv/package/$1" "$2" "tests/package/pins/$1.txt"
}

action=${1:-install}
[[ $action =~ ^(install|lock)$ ]] || { echo "Usage: $0 [install|lock] [ENVIRONMENT...]" >&2; exit 2; }
for name in $([ $# -gt 1 ] && echo "${@:2}" || echo "${!PYTHONS[@]}"); do
  "$action" "$name" "${PYTHONS[$name]}"
done
