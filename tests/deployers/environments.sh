#!/usr/bin/env bash
# Install each deployer in a folder of its own under .venv/deployers, or with `lock`, pin them again.
# Further arguments name environments. By default all are taken.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/environments.sh

# Each environment in pins/, and its Python.
declare -A PYTHONS=([kolla-ansible]=3.11 [kayobe-18]=3.11 [kayobe-19]=3.12 [kayobe-20]=3.12 [kayobe-21]=3.12 [osism]=3.12)
# Kayobe's role needs none of the collections in Ansible's large bundle.
declare -A LEFT_OUT=([kayobe-18]=ansible [kayobe-19]=ansible [kayobe-20]=ansible [kayobe-21]=ansible)

lock_or_install tests/deployers/pins .venv/deployers "$@"
