#!/usr/bin/env bash
# Install the older Nova releases in .venv/releases, or with `lock`, pin them again.
# Each needs its own Python, which uv downloads if the machine has none, and a C compiler for a few old libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Each release, its Python, and the day of its libraries: Nova sets no upper bounds, and later ones break it.
RELEASES=(
  "22 3.8 2020-10-20"
  "27 3.10 2023-04-01"
  "31 3.11 2025-04-10"
)

# uv looks for a Python on PATH, where pyenv shows only its active versions.
if command -v pyenv >/dev/null; then
  for folder in "$(pyenv root)"/versions/*/bin; do PATH=$PATH:$folder; done
fi

require_python() {
  .venv/bin/uv python find -q --no-project "$2" >/dev/null 2>&1 || .venv/bin/uv python install -q --no-bin "$2" || {
    echo "Nova $1 needs Python $2. Put python$2 on PATH, or install it with pyenv, and run this again." >&2
    exit 1
  }
}

lock() {
  local pins=tests/releases/pins/nova-$1
  .venv/bin/uv pip compile -q --python "$2" --exclude-newer "$3" --exclude-newer-package nova=false \
    --no-header --no-annotate "$pins.in" -o "$pins.txt"
}

install() {
  local pins=tests/releases/pins/nova-$1.txt venv=.venv/releases/nova-$1
  cmp -s "$pins" "$venv/installed.txt" && return
  echo "Installing Nova $1 in $venv"
  .venv/bin/uv venv -q --clear --no-project --python "$2" "$venv"
  .venv/bin/uv pip install -q --python "$venv/bin/python" --compile-bytecode --no-deps -r "$pins"
  cp "$pins" "$venv/installed.txt"
}

action=${1:-install}
[[ $action =~ ^(install|lock)$ ]] || { echo "Usage: $0 [install|lock]" >&2; exit 2; }
for release in "${RELEASES[@]}"; do
  read -r major python day <<<"$release"
  require_python "$major" "$python"
  "$action" "$major" "$python" "$day"
done
