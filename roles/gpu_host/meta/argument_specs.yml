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
    options:  # `make docs` writes what stands under each name
      gpu_host_reboot:
        description: >-
          Whether a host that needs a reboot gets one. Otherwise it is reported as pending, and waits for you. Default:
          C(false).
        type: raw
      gpu_host_reboot_with_guests:
        description: >-
          Whether C(gpu_host_reboot) also holds while any guest runs on the host, or libvirt does not answer. Default:
          C(false).
        type: raw
      gpu_host_reboot_timeout:
        description: >-
          The seconds to wait for a host to come back from a reboot. Default: 1800.
        type: raw
      gpu_host_driver:
        description: >-
          NVIDIA's zip archive, or the vGPU host driver from it. Give a path on the machine that runs Ansible, or an
          C(http), C(https) or C(file) URL that the host fetches. Default: no driver is installed.
        type: raw
      gpu_host_driver_checksum:
        description: >-
          The SHA-256, SHA-384 or SHA-512 checksum of C(gpu_host_driver). A URL needs one.
        type: raw
      gpu_host_driver_version:
        description: >-
          The version of the host driver, such as C(550.90.05). Set it if the file has been renamed. Default: read from
          the file's name.
        type: raw
      gpu_host_driver_signing_key:
        description: >-
          The private key that signs the driver's kernel modules for Secure Boot.
        type: raw
        version_added: 0.3.0
      gpu_host_driver_signing_cert:
        description: >-
          The certificate of C(gpu_host_driver_signing_key), in DER format.
        type: raw
        version_added: 0.3.0
      gpu_host_allow_unsafe_interrupts:
        description: >-
          Whether guests get devices on a host without interrupt remapping. A guest can then attack the host. With
          C(false), such a host is refused. Default: C(false).
        type: raw
      gpu_timeout:
        description: >-
          The seconds for each wait: for servers to finish building, for a service to restart, or for Placement to show
          a change. Default: from 120 to 600, depending on the step.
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
