---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Take the pools and every trace of the collection off hosts
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
