---
argument_specs:
  main:
    short_description: Write the health of the GPUs for node_exporter
    description:
      - Installs C(gpufleet-health.timer), which writes C(gpufleet-health.prom) with no Ansible, network or credentials.
      - It does not install node_exporter.
    version_added: 0.3.0
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_monitor_textfile_dir:
        description: >-
          The folder in node_exporter's C(--collector.textfile.directory), as the host sees it. It is made if it is
          missing. The default is that of Debian and Ubuntu.
        type: raw
        default: /var/lib/prometheus/node-exporter
        version_added: 0.3.0
      gpu_monitor_interval:
        description: >-
          The seconds from the end of one reading of the cards to the start of the next.
        type: raw
        default: 60
        version_added: 0.3.0
      gpu_monitor_smi_timeout:
        description: >-
          The seconds that C(nvidia-smi) may take in one reading, up to 120.
        type: raw
        default: 30
        version_added: 0.3.0
      gpu_monitor_forget_missing:
        description: >-
          Whether to stop reporting the cards that are missing now, because you have taken them out.
        type: raw
        default: false
        version_added: 0.3.0
      gpu_monitor_state:
        description: >-
          C(present) installs the timer that writes the metrics, and C(absent) removes it with its files.
        type: raw
        default: present
        version_added: 0.3.0
    examples: |
      - name: Watch the GPUs of an inventory with other groups
        hosts: hypervisors
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_monitor
            gpu_monitor_textfile_dir: /var/lib/node_exporter/textfile_collector
