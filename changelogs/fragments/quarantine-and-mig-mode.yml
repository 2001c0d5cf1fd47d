---
minor_changes:
  - gpu_facts - each card has a ``serial``, where it tells one. MIG mode is also read under NVIDIA's datacenter driver.
bugfixes:
  - A quarantined card stays out when its address changes, and another model at its old address is not kept out.
  - >-
    A card's MIG instances are destroyed and its MIG mode is turned off before it is bound to vfio-pci, by
    ``provision``, ``gpu_layout`` and ``vfio_binding``.
