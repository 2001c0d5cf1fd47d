// SPDX-License-Identifier: GPL-2.0-or-later
/* The vGPU types, and how the VFs of a card share its framebuffer. The kernel's mdev core does the rest. */
#include <linux/mdev.h>
#include <linux/module.h>

#include "card.h"

#define FRAMEBUFFER_MB 40960

static const struct profile {
	const char *id;
	const char *name;
	unsigned int framebuffer_mb;
} profiles[] = {
	{ "470", "GRID A100-8C", 8192 },
	{ "471", "GRID A100-10C", 10240 },
	{ "472", "GRID A100-20C", 20480 },
	{ "473", "GRID A100-40C", 40960 },
};

struct parent {
	struct mdev_parent mdev;
	struct mdev_type types[ARRAY_SIZE(profiles)];
	struct mdev_type *type_list[ARRAY_SIZE(profiles)];
};

struct vgpu {
	struct vfio_device vfio;
	struct mdev_type *type;
	struct list_head link;
};

/* Those of all cards. Kept here and not with a PF, whose driver comes and goes. */
static LIST_HEAD(vgpus);
static DEFINE_MUTEX(vgpus_lock);

static const struct profile *profile_of(struct mdev_type *type)
{
	return &profiles[type - container_of(type->parent, struct parent, mdev)->types];
}

static struct pci_dev *card_of(struct mdev_type *type)
{
	return pci_physfn(to_pci_dev(type->parent->dev));
}

static unsigned int most_on_a_card(struct mdev_type *type)
{
	return FRAMEBUFFER_MB / profile_of(type)->framebuffer_mb;
}

/* A VF holds one vGPU, and a card holds one size. */
static bool has_room(struct mdev_type *type)
{
	unsigned int neighbours = 0;
	struct vgpu *other;

	lockdep_assert_held(&vgpus_lock);
	list_for_each_entry(other, &vgpus, link) {
		if (card_of(other->type) != card_of(type))
			continue;
		if (other->type->parent == type->parent || profile_of(other->type) != profile_of(type))
			return false;
		neighbours++;
	}
	return neighbours < most_on_a_card(type);
}

static unsigned int available_instances(struct mdev_type *type)
{
	bool room;

	mutex_lock(&vgpus_lock);
	room = has_room(type);
	mutex_unlock(&vgpus_lock);
	return room;
}

static ssize_t description(struct mdev_type *type, char *page)
{
	return sysfs_emit(page,
			  "num_heads=1, frl_config=60, framebuffer=%uM, max_resolution=4096x2400, max_instance=%u\n",
			  profile_of(type)->framebuffer_mb, most_on_a_card(type));
}

static int vgpu_create(struct mdev_device *mdev)
{
	struct vgpu *vgpu = vfio_alloc_device(vgpu, vfio, &mdev->dev, &vgpu_device_ops);
	int error;

	if (IS_ERR(vgpu))
		return PTR_ERR(vgpu);
	vgpu->type = mdev->type;
	dev_set_drvdata(&mdev->dev, vgpu);

	mutex_lock(&vgpus_lock);
	/* EIO is how NVIDIA's driver refuses. */
	error = has_room(mdev->type) ? vfio_register_emulated_iommu_dev(&vgpu->vfio) : -EIO;
	if (!error)
		list_add(&vgpu->link, &vgpus);
	mutex_unlock(&vgpus_lock);

	if (error)
		vfio_put_device(&vgpu->vfio);
	return error;
}

static void vgpu_remove(struct mdev_device *mdev)
{
	struct vgpu *vgpu = dev_get_drvdata(&mdev->dev);

	/* Blocks for as long as a guest has the device open. */
	vfio_unregister_group_dev(&vgpu->vfio);
	mutex_lock(&vgpus_lock);
	list_del(&vgpu->link);
	mutex_unlock(&vgpus_lock);
	vfio_put_device(&vgpu->vfio);
}

static struct mdev_driver vgpu_driver = {
	.driver = { .name = "nvidia-vgpu-vfio", .owner = THIS_MODULE },
	.device_api = VFIO_DEVICE_API_PCI_STRING,
	.probe = vgpu_create,
	.remove = vgpu_remove,
	.get_available = available_instances,
	.show_description = description,
};
module_driver(vgpu_driver, mdev_register_driver, mdev_unregister_driver);

int vgpu_add_parent(struct pci_dev *vf)
{
	struct parent *parent = devm_kzalloc(&vf->dev, sizeof(*parent), GFP_KERNEL);
	size_t i;

	if (!parent)
		return -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(profiles); i++) {
		parent->types[i].sysfs_name = profiles[i].id;
		parent->types[i].pretty_name = profiles[i].name;
		parent->type_list[i] = &parent->types[i];
	}
	pci_set_drvdata(vf, parent);
	return mdev_register_parent(&parent->mdev, &vf->dev, &vgpu_driver, parent->type_list, ARRAY_SIZE(profiles));
}
EXPORT_SYMBOL_GPL(vgpu_add_parent);

void vgpu_remove_parent(struct pci_dev *vf)
{
	struct parent *parent = pci_get_drvdata(vf);

	mdev_unregister_parent(&parent->mdev);
}
EXPORT_SYMBOL_GPL(vgpu_remove_parent);

MODULE_DESCRIPTION("Imitated vGPUs, for tests");
MODULE_LICENSE("GPL");
