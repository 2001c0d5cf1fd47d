#!/bin/sh
# Stands in for `modinfo [-k RELEASE] -F FIELD MODULE...`.
# A module on a simulated disk has its version in the first line, and a line `sig_key SERIAL` once it is signed.
release=$(uname -r)
[ "$1" != -k ] || { release=$2; shift 2; }
field=$2
shift 2
for module; do
  file="/lib/modules/$release/extra/$module.ko"
  [ -f "$file" ] || { echo "modinfo: ERROR: Module $module not found." >&2; exit 1; }
  case "$field" in
    version) head -n 1 "$file" ;;
    filename) echo "$file" ;;
    sig_key) sed -n 's/^sig_key //p' "$file" | tail -n 1 ;;
  esac
done
