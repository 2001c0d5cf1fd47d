---
argument_specs:
  main:
    short_description: Audit GPU capacity, changing nothing
    description:
      - Reads the hosts and the cloud, or saved snapshots, and names each disagreement with its cause and fix.
    options:
      gpu_cloud:
        description: A name in C(clouds.yaml), or a mapping. Without it, checks of the cloud are skipped.
        type: raw
      gpu_pools:
        description: Where given, hosts are compared with them too.
        type: raw
      gpu_quarantine:
        description: The addresses of the cards that are to stay out of scheduling. Each gets a warning.
        type: raw
      gpu_report_dir:
        description: Where C(audit.html), C(audit.json) and C(snapshot.json) go. By default C(gpu-report).
        type: str
      gpu_audit_fail_on:
        description: The severity from which the run fails. One of V(error), V(warning) and V(never).
        type: str
        default: error
      gpu_audit_ignore:
        description: Accepted findings, each with C(id), C(subject) and C(reason), and optionally C(host) and C(until).
        type: list
        elements: raw
        default: []
      gpu_audit_snapshots:
        description: Saved snapshots to judge as one. No host and no cloud is then asked.
        type: list
        elements: str
        default: []
      gpu_audit_computes:
        description: All compute hosts. By default the group C(gpu_compute), or else the play's other hosts.
        type: list
        elements: str
      gpu_audit_controllers:
        description: The hosts of Nova's API, scheduler and conductor. By default the group C(gpu_controllers).
        type: list
        elements: str
