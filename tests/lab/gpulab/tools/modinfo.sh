#!/bin/sh
# Stands in for `modinfo -F version MODULE...`. A module on a simulated disk holds only its version.
shift 2
for module; do cat "/lib/modules/$(uname -r)/extra/$module.ko" || exit; done
