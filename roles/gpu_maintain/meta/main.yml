---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Drain hosts, work on them, reboot them and return them to service
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
