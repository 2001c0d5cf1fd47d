---
gpu_nova_identity: "{{ gpu_plan_orders.identity }}"
gpu_nova_was_paused: "{{ gpu_plan_orders.resume }}"
