---
requires_ansible: ">=2.18.0"
action_groups:
  cloud:
    - gpu_canary
    - gpu_cloud_info
    - gpu_flavor
    - nova_service_pause
    - nova_service_wait
    - placement_provider
    - placement_provider_info
