#!/bin/sh
# Stands in for update-initramfs, which takes /etc/modprobe.d and runs the hooks.
set -e
export DESTDIR=/boot/initramfs
rm -rf "$DESTDIR" && mkdir "$DESTDIR"
cp -R --parents /etc/modprobe.d "$DESTDIR"
for hook in /etc/initramfs-tools/hooks/*; do
  [ ! -x "$hook" ] || { "$hook" prereqs && "$hook"; }
done
