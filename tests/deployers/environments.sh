#!/usr/bin/env bash
# Install each deployer in a folder of its own under .venv/deployers, or with `lock`, pin them again.
# Further arguments name environments. By default all are taken.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/environments.sh

# Each environment in pins/, and its Python.
declare -A PYTHONS=([kolla-ansible]=3.11 [kayobe-oldest]=3.11 [kayobe-newest]=3.12)

lock_or_install tests/deployers/pins .venv/deployers "$@"
