---
minor_changes:
  - >-
    A pool without ``resource_class`` that takes over cards under existing servers keeps the class that those servers
    ask for, so that they can still move.
  - gpu_flavor - the id of a new flavor with extra specs ends in ``677075666c74``, by which later runs know it.
  - gpu_layout - the new key ``kept_classes`` of a card records such classes in ``layout.json``.
bugfixes:
  - >-
    ``provision`` reads the cloud's servers. It holds the card of one that is moving or without a domain, and
    refuses a change after which a server could not move or unshelve with its kind of GPU.
  - An alias stays for as long as a server asks for it, also after its pool is renamed.
  - With ``gpu_nova_pci_in_placement`` at ``auto``, PCI in Placement stays off if turning it on would strand a server.
  - A machine with two names in ``gpu_compute`` is refused. Its cards could be offered twice.
  - A listed flavor that exists and asks for no GPU is refused. It was given a GPU, or deleted with an absent pool.
  - A disk or a NIC at the address of a pulled GPU keeps its ``device_spec``.
  - PCI providers are not fenced while ``pci_in_placement`` is off, because boots on them ended in ERROR.
  - >-
    Renaming a pool of the class ``VGPU`` is refused unless it keeps the trait that its flavors and servers ask for.
    Cards that joined it later served neither.
  - A host whose only PCI cards are held by guests reports them when PCI in Placement is turned on.
