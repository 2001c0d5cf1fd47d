#!/bin/sh
# Stands in for update-grub, which reads its settings as shell code in this order.
set -e
for settings in /etc/default/grub /etc/default/grub.d/*.cfg; do
  [ ! -e "$settings" ] || . "$settings"
done
echo "linux /boot/vmlinuz root=/dev/sda1 ro $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" >/boot/grub/grub.cfg
