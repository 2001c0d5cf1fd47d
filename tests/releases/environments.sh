#!/usr/bin/env bash
# Install the older Nova releases in .venv/releases, or with `lock`, pin them again.
# Each needs its own Python, which uv downloads if the machine has none, and a C compiler for a few old libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/environments.sh

# Each release, its Python, and the day of its libraries: Nova sets no upper bounds, and later ones break it.
RELEASES=(
  "22 3.8 2020-10-20"
  "27 3.10 2023-04-01"
  "31 3.11 2025-04-10"
)

lock() {
  local pins=tests/releases/pins/nova-$1
  require_python "$2" "Nova $1"
  .venv/bin/uv pip compile -q --python "$2" --exclude-newer "$3" --exclude-newer-package nova=false \
    --no-header --no-annotate "$pins.in" -o "$pins.txt"
}

install() {
  install_pinned ".venv/releases/nova-$1" "$2" "tests/releases/pins/nova-$1.txt"
}

action=${1:-install}
[[ $action =~ ^(install|lock)$ ]] || { echo "Usage: $0 [install|lock]" >&2; exit 2; }
for release in "${RELEASES[@]}"; do
  read -r major python day <<<"$release"
  "$action" "$major" "$python" "$day"
done
