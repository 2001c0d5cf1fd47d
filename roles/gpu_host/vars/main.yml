---
gpu_host_controllers: "{{ gpu_plan_controllers | default(groups.gpu_controllers) | default([]) }}"
# Only root can write this folder, so nobody can swap the file before root runs it.
gpu_host_driver_copy: /var/cache/gpufleet-driver
