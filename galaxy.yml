---
namespace: gpufleet
name: compute
version: 0.3.0
readme: README.md
description: Turn GPU servers into working OpenStack capacity from one declaration.
authors:
  - The gpufleet.compute contributors
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, linux, openstack, nova, gpu, vgpu]
dependencies: {}
# Galaxy requires an address. The project has no public home, and .invalid is reserved for names that do not exist.
repository: https://no-public-repository.invalid
build_ignore:
  # For development
  - Makefile
  - molecule
  - pyproject.toml
  - tests
  - tools
  # What a checkout gathers in use, some of it secret
  - .*
  - "*/.*"
  - "*.tar.gz"
  - "*clouds.yaml"
  - "*gpu-report"
  - "*group_vars"
  - "*host_vars"
  - ansible.cfg
  - inventory*
