#!/usr/bin/env bash
# Install Helm 3 and Helm 4 from conda-forge, in .venv/helm. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../../.."

for version in 3.19.0 4.2.0; do
  prefix=$PWD/.venv/helm/${version%%.*}
  if [[ "$("$prefix/bin/helm" version --short 2>/dev/null)" != "v$version"* ]]; then
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "kubernetes-helm=$version"
  fi
done
