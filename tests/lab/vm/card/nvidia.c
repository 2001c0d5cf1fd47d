// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Presents QEMU's NVMe controller, its only device with SR-IOV, as an A100.
 * As on the simulated hosts, the driver does not serve sriov_numvfs: sriov-manage lends the PF to pci-pf-stub.
 */
#include <linux/module.h>

#include "card.h"

#define QEMU_NVME 0x0010

/* sysfs and driver matching use the kernel's copy of the ids, which outlasts an unbind. `config` stays QEMU's. */
static void disguise(struct pci_dev *function)
{
	function->vendor = PCI_VENDOR_ID_NVIDIA;
	function->device = CARD_DEVICE;
	function->subsystem_vendor = PCI_VENDOR_ID_NVIDIA;
	function->subsystem_device = CARD_SUBSYSTEM;
	function->class = CARD_CLASS;
}

static int card_probe(struct pci_dev *function, const struct pci_device_id *id)
{
	disguise(function);
	return function->is_virtfn ? vgpu_add_parent(function) : 0;
}

static void card_remove(struct pci_dev *function)
{
	if (function->is_virtfn)
		vgpu_remove_parent(function);
}

static const struct pci_device_id card_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, QEMU_NVME) },
	/* A new VF takes its vendor from the disguised PF, and its device from the hardware. */
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, QEMU_NVME) },
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, CARD_DEVICE) },
	{}
};
MODULE_DEVICE_TABLE(pci, card_ids);

static struct pci_driver card_driver = {
	.name = "nvidia",
	.id_table = card_ids,
	.probe = card_probe,
	.remove = card_remove,
};
module_pci_driver(card_driver);

MODULE_DESCRIPTION("An imitated A100, for tests");
MODULE_VERSION("535.161.05");
MODULE_LICENSE("GPL");
