/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef GPULAB_CARD_H
#define GPULAB_CARD_H

#include <linux/pci.h>
#include <linux/vfio.h>

/* An A100 PCIe 40GB. Its VFs and vGPUs have the same ids. */
#define CARD_DEVICE 0x20f1
#define CARD_SUBSYSTEM 0x145f
#define CARD_CLASS 0x030200

/* vgpu.c: makes a VF a parent of mdevs. */
int vgpu_add_parent(struct pci_dev *vf);
void vgpu_remove_parent(struct pci_dev *vf);

/* vgpu_device.c: what QEMU sees of a vGPU. */
extern const struct vfio_device_ops vgpu_device_ops;

#endif
