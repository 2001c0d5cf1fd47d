---
argument_specs:
  main:
    short_description: Set up the cards of the GPU pools
    description: >-
      Turns on the IOMMU, installs NVIDIA's driver if it is supplied, and reboots if it may. Then it binds drivers,
      sets VFs and modes, creates vGPUs, and installs a unit that restores them at boot. Before it takes anything
      away from a card, it fences that in Placement and withdraws it from Nova. It also takes the variables of
      C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:
      gpu_host_reboot:
        description: >-
          Whether a host that needs a reboot gets one. By default it is reported as pending, and waits.
        type: raw
      gpu_host_reboot_with_guests:
        description: >-
          Whether that also holds while guests run there, or libvirt does not answer. By default it does not.
        type: raw
      gpu_host_reboot_timeout:
        description: >-
          Seconds to wait for a host to come back. By default 1800.
        type: raw
      gpu_host_driver:
        description: >-
          NVIDIA's zip archive, or the vGPU host driver from it. A path on the controller, or a URL that the host
          fetches. Without it, no driver is installed.
        type: raw
      gpu_host_driver_checksum:
        description: >-
          What C(sha256sum) prints for that file. A URL needs it.
        type: raw
      gpu_host_driver_version:
        description: >-
          The host driver's version, such as V(550.90.05). By default it is read from the file's name.
        type: raw
      gpu_host_driver_signing_key:
        description: >-
          The path, on the host, of a private key that signs the driver's modules for Secure Boot.
        type: raw
      gpu_host_driver_signing_cert:
        description: >-
          The path, on the host, of that key's certificate in DER format.
        type: raw
      gpu_host_allow_unsafe_interrupts:
        description: >-
          Whether guests get devices on a host without interrupt remapping, which lets them attack it. By default
          such a host is refused.
        type: raw
      gpu_timeout:
        description: >-
          Seconds for each wait, on builds, a restart or Placement. By default from 120 to 600, by step.
        type: raw
    examples: |
      - name: Split a T4 into vGPUs
        hosts: gpu_compute
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
          gpu_pools:
            - name: t4-4q
              profile: T4-4Q
              cards: "0000:41:00.0"
              flavors:
                - {name: g1.t4-4q, vcpus: 4, ram: 8192, disk: 40}
        roles:
          - gpufleet.compute.gpu_host
