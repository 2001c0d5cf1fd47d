---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Say why a server failed, or why a flavor cannot boot
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
