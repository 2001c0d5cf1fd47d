# shellcheck shell=bash
# Sourced by the scripts that keep further virtual environments, with other Pythons, under .venv.

declare -A LEFT_OUT=()

# uv looks for a Python on PATH, where pyenv shows only its active versions.
if command -v pyenv >/dev/null; then
  for folder in "$(pyenv root)"/versions/*/bin; do PATH=$PATH:$folder; done
fi

# require_python VERSION WHO_NEEDS_IT: uv downloads one that the machine lacks.
require_python() {
  .venv/bin/uv python find -q --no-project "$1" >/dev/null 2>&1 || .venv/bin/uv python install -q --no-bin "$1" || {
    echo "$2 needs Python $1. Put python$1 on PATH, or install it with pyenv, and run this again." >&2
    exit 1
  }
}

# install_pinned FOLDER PYTHON_VERSION PINS
install_pinned() {
  cmp -s "$3" "$1/installed.txt" && return
  require_python "$2" "$1"
  echo "Installing $3 in $1"
  .venv/bin/uv venv -q --clear --no-project --python "$2" "$1"
  .venv/bin/uv pip install -q --python "$1/bin/python" --compile-bytecode --no-deps -r "$3"
  cp "$3" "$1/installed.txt"
}

# lock_or_install PINS_FOLDER PARENT_FOLDER [install|lock] [ENVIRONMENT...]
# By environment, PYTHONS names its Python, and LEFT_OUT a dependency that it does without.
lock_or_install() {
  local pins=$1 parent=$2 action=${3:-install} names=("${@:4}") name
  [[ $action =~ ^(install|lock)$ ]] || { echo "Usage: $0 [install|lock] [ENVIRONMENT...]" >&2; exit 2; }
  [ ${#names[@]} -gt 0 ] || names=("${!PYTHONS[@]}")
  for name in "${names[@]}"; do
    if [ "$action" = lock ]; then
      .venv/bin/uv pip compile -q --universal --python-version "${PYTHONS[$name]}" --no-header --no-annotate \
        ${LEFT_OUT[$name]:+--no-emit-package "${LEFT_OUT[$name]}"} "$pins/$name.in" -o "$pins/$name.txt"
    else
      install_pinned "$parent/$name" "${PYTHONS[$name]}" "$pins/$name.txt"
    fi
  done
}
