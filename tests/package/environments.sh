#!/usr/bin/env bash
# Install in .venv/package what checks the built collection, or with `lock`, pin it again.
# Further arguments name environments. By default all are taken.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/environments.sh

# Each environment in pins/, and its Python.
declare -A PYTHONS=([tools]=3.11 [ansible-oldest]=3.11 [ansible-newest]=3.13 [host]=3.9)

lock_or_install tests/package/pins .venv/package "$@"
