---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Prove that guests have the GPUs that their flavors ask for
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
