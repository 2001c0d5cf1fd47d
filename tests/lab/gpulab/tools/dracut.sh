#!/bin/bash
# Stands in for dracut, which takes /etc/modprobe.d and the items that its settings name.
set -e
for settings in /etc/dracut.conf.d/*.conf; do
  [ ! -e "$settings" ] || . "$settings"
done
rm -rf /boot/initramfs && mkdir /boot/initramfs
for item in /etc/modprobe.d $install_optional_items; do
  [ ! -e "$item" ] || cp -R --parents "$item" /boot/initramfs
done
