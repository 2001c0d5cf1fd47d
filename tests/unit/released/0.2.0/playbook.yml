---
# A user's playbook, for site.yml once it is provisioned with variables.yml. There it changes nothing.
- name: Use every role
  hosts: gpu_compute:gpu_controllers
  become: true
  gather_facts: false
  roles:
    - gpufleet.compute.gpu_plan
    - gpufleet.compute.gpu_host
    - gpufleet.compute.gpu_nova
    - gpufleet.compute.gpu_placement
    - gpufleet.compute.gpu_flavors
    - role: gpufleet.compute.gpu_repair
      gpu_repair_findings: [mdev-missing, provider-stale]
    - gpufleet.compute.gpu_verify
    - gpufleet.compute.gpu_adopt
    - role: gpufleet.compute.gpu_audit
      gpu_audit_computes: "{{ groups.gpu_compute }}"
  tasks:
    - name: Audit what the pools manage
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_audit
        tasks_from: provisioned

- name: Use the modules, and keep their results
  hosts: gpu1
  become: true
  gather_facts: false
  module_defaults:
    group/gpufleet.compute.cloud:
      cloud: "{{ gpu_cloud }}"
  tasks:
    - name: Read the cards
      gpufleet.compute.gpu_facts:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
      register: cards

    - name: Read the domains
      gpufleet.compute.gpu_domain_info:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
      register: domains

    - name: Read Nova's settings
      gpufleet.compute.nova_gpu_config_info:
      register: settings

    - name: Keep a card on vfio-pci
      gpufleet.compute.vfio_binding:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
        cards: ["0000:04:00.0"]
      register: binding

    - name: Keep the VFs on
      gpufleet.compute.sriov_vfs:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
        cards:
          - address: "0000:41:00.0"
      register: vfs

    - name: Keep the MIG instances
      gpufleet.compute.mig_instances:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
        cards:
          - {address: "0000:41:00.0", instances: [3g.20gb, 3g.20gb]}
      register: instances

    - name: Keep the mdevs
      gpufleet.compute.mdev:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
        mdevs:
          - {parent: "0000:3b:00.0", type: T4-8Q, count: 2}
      register: mdevs

    - name: Keep a VF's type
      gpufleet.compute.vgpu_type:
        libvirt_uri: "{{ gpu_libvirt_uri }}"
        vfs:
          - {address: "0000:d5:00.4", type: RTX6000-Ada-24Q}
      register: types

    - name: Ask the cloud from the controller
      delegate_to: localhost
      become: false
      block:
        - name: Read the cloud
          gpufleet.compute.gpu_cloud_info:
          register: cloud

        - name: Read the providers
          gpufleet.compute.placement_provider_info:
            trees: [gpu1.lab.test]
          register: providers

        - name: Keep a flavor
          gpufleet.compute.gpu_flavor:
            flavors:
              - {name: whole, vcpus: 1, ram: 512, disk: 1}
          register: flavor

        - name: Write the results
          ansible.builtin.copy:
            dest: "{{ gpu_report_dir }}/results.json"
            mode: "0600"
            content: >-
              {{ {'cards': cards, 'domains': domains, 'settings': settings, 'binding': binding, 'vfs': vfs,
                  'instances': instances, 'mdevs': mdevs, 'types': types, 'cloud': cloud, 'providers': providers,
                  'flavor': flavor} | to_json }}
          changed_when: false
