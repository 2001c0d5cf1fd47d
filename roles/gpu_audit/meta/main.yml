---
galaxy_info:
  author: The gpufleet.compute contributors
  description: Compare the cards, Nova's settings, Placement, flavors and domains, and name each disagreement
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
