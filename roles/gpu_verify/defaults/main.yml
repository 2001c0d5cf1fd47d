---
gpu_verify_computes: "{{ groups.gpu_compute | default(ansible_play_hosts_all | difference(gpu_verify_controllers)) }}"
gpu_verify_controllers: "{{ groups.gpu_controllers | default([]) }}"
gpu_verify_guests: "{{ groups.gpu_guests | default([]) }}"
gpu_verify_server: "{{ openstack.id | default(inventory_hostname) }}"
gpu_verify_guest_timeout: 30
