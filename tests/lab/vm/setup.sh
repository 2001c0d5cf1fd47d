#!/bin/sh
# Turns plain Debian into the GPU host and its guests. It runs inside the image's root, in a copy of this folder.
set -eu
cd "$(dirname "$0")"
kernel=$(ls /lib/modules)

cp -R files/. /

make -s -C "/lib/modules/$kernel/build" M="$PWD/card" modules
install -D -m 644 -t "/lib/modules/$kernel/extra" card/*.ko
depmod "$kernel"

gcc -m32 -Os -Wall -Werror -ffreestanding -fno-pie -nostdlib -static -Wl,-N,-Ttext=0x100000,--build-id=none \
  -o /usr/local/lib/list-pci payload/list_pci.c

# libvirt starts every emulator to ask what it can do, and none is quick here.
rm /usr/bin/qemu-system-i386
systemctl enable systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
  fstrim.timer getty-static.service getty@tty1.service modprobe@.service \
  dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount sys-kernel-tracing.mount systemd-binfmt.service \
  systemd-network-generator.service systemd-pstore.service systemd-update-utmp.service
systemd-machine-id-setup
update-initramfs -u
# A guest starts without GRUB, from names that do not depend on the kernel's version.
ln "/boot/vmlinuz-$kernel" /usr/local/lib/guest-kernel
ln "/boot/initrd.img-$kernel" /usr/local/lib/guest-initrd

# grub-install and update-grub want the real disk, so the first boot loader is put together here.
mkdir -p /boot/grub
cp -R /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' -o /boot/grub/i386-pc/core.img biosdisk part_msdos ext2
. /etc/default/grub
cat >/boot/grub/grub.cfg <<END
linux /boot/vmlinuz-$kernel root=/dev/vda1 ro $GRUB_CMDLINE_LINUX
initrd /boot/initrd.img-$kernel
boot
END
