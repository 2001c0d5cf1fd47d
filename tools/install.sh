#!/usr/bin/env bash
# Install what the checks and the lab need: distribution packages, then pinned Python packages in .venv.
# Arguments name further lists of distribution packages.
set -euo pipefail
cd "$(dirname "$0")/.."

UV_VERSION=0.13.15

missing=()
while read -r package; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done < <(cat tests/apt-packages.txt "$@")
if [ ${#missing[@]} -gt 0 ]; then
  echo "Installing ${missing[*]}"
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
fi

if ! cmp -s tests/requirements.txt .venv/installed.txt; then
  echo "Installing Python packages in .venv"
  /usr/bin/python3 -m venv .venv
  .venv/bin/pip install -qq --disable-pip-version-check "uv==$UV_VERSION"
  # Compiled now, because Nova's services start several times slower without bytecode.
  .venv/bin/uv pip install -q --python .venv/bin/python --compile-bytecode -r tests/requirements.txt
  cp tests/requirements.txt .venv/installed.txt
fi

# Python and Ansible both look in site-packages, so neither needs a search path for the checkout.
site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
mkdir -p "$site/ansible_collections/gpufleet"
ln -sfn "$PWD" "$site/ansible_collections/gpufleet/compute"
echo "$PWD/tests/lab" >"$site/gpulab.pth"
