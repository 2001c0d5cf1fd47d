// SPDX-License-Identifier: GPL-2.0-or-later
/* A vGPU as VFIO's user sees it: a PCI function with a read-only header, no BARs and no interrupts. */
#include <linux/fs.h>
#include <linux/uaccess.h>

#include "card.h"

#define CONFIG_BYTES 256
#define LITTLE_ENDIAN_16(value) (value) & 0xff, ((value) >> 8) & 0xff

/* The only region, so it can lie at the start of the device's file. */
static const u8 config[CONFIG_BYTES] = {
	[PCI_VENDOR_ID] = LITTLE_ENDIAN_16(PCI_VENDOR_ID_NVIDIA),
	[PCI_DEVICE_ID] = LITTLE_ENDIAN_16(CARD_DEVICE),
	[PCI_CLASS_DEVICE] = LITTLE_ENDIAN_16(CARD_CLASS >> 8),
};

static ssize_t read_config(struct vfio_device *device, char __user *to, size_t count, loff_t *position)
{
	return simple_read_from_buffer(to, count, position, config, sizeof(config));
}

static ssize_t ignore_write(struct vfio_device *device, const char __user *from, size_t count, loff_t *position)
{
	return count;
}

static long describe_device(struct vfio_device_info __user *info)
{
	if (put_user(VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET, &info->flags) ||
	    put_user(VFIO_PCI_NUM_REGIONS, &info->num_regions) || put_user(VFIO_PCI_NUM_IRQS, &info->num_irqs))
		return -EFAULT;
	return 0;
}

static long describe_region(struct vfio_region_info __user *info)
{
	struct vfio_region_info region = { .argsz = sizeof(region) };

	if (get_user(region.index, &info->index))
		return -EFAULT;
	if (region.index == VFIO_PCI_CONFIG_REGION_INDEX) {
		region.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
		region.size = sizeof(config);
	}
	return copy_to_user(info, &region, sizeof(region)) ? -EFAULT : 0;
}

static long describe_interrupt(struct vfio_irq_info __user *info)
{
	return put_user(0, &info->flags) || put_user(0, &info->count) ? -EFAULT : 0;
}

static long answer(struct vfio_device *device, unsigned int request, unsigned long argument)
{
	void __user *info = (void __user *)argument;

	switch (request) {
	case VFIO_DEVICE_GET_INFO:
		return describe_device(info);
	case VFIO_DEVICE_GET_REGION_INFO:
		return describe_region(info);
	case VFIO_DEVICE_GET_IRQ_INFO:
		return describe_interrupt(info);
	case VFIO_DEVICE_SET_IRQS:
	case VFIO_DEVICE_RESET:
		return 0;
	default:
		return -ENOTTY;
	}
}

const struct vfio_device_ops vgpu_device_ops = {
	.name = "nvidia-vgpu-vfio",
	.release = vfio_free_device,
	.read = read_config,
	.write = ignore_write,
	.ioctl = answer,
};
