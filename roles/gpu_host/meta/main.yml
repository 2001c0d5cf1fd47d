---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Set up the cards of the GPU pools
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
