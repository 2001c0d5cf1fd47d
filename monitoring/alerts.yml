---
# Prometheus's alert rules for gpufleet.compute. docs/reference/metrics.md describes them.
groups:
  # From gpufleet.prom, which the audit writes. The times suit an audit every hour.
  - name: gpufleet-audit
    rules:
      - alert: GpuAuditError
        expr: sum without (severity) (gpufleet_findings{severity="error"}) > 0
        labels:
          severity: critical
        annotations:
          summary: 'The audit found {{ $labels.id }} on {{ or $labels.host "the cloud" }}.'
          description: A boot fails, or a guest has the wrong GPU. The cause and the fix are in audit.html.

      - alert: GpuAuditWarning
        expr: sum without (severity) (gpufleet_findings{severity="warning"}) > 0
        for: 90m  # two audits
        labels:
          severity: warning
        annotations:
          summary: 'The audit warns of {{ $labels.id }} on {{ or $labels.host "the cloud" }}.'
          description: It will go wrong later, or capacity is wasted. The cause and the fix are in audit.html.

      - alert: GpuPoolHasDeadGpus
        expr: gpufleet_gpus{state="dead"} > 0
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} has lost {{ $value }} of its GPUs on {{ $labels.host }}."
          description: A card is dead or missing. gpufleet.compute.repair keeps Nova off it until it is replaced.

      - alert: GpuPoolHasPhantomGpus
        expr: gpufleet_gpus{state="phantom"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} offers {{ $value }} more of pool {{ $labels.pool }} than would work."
          description: A boot that is given one of them fails. The cause and the fix are in audit.html.

      # A host that was not counted may have free GPUs.
      - alert: GpuPoolFull
        expr: |-
          sum without (host, state) (gpufleet_gpus{state="free", pool!="(not offered)"}) == 0
          unless on (job, instance) gpufleet_host_counted == 0
        for: 90m
        labels:
          severity: info
        annotations:
          summary: "Pool {{ $labels.pool }} has no free GPU."
          description: Its flavors cannot boot, and its servers cannot move. audit.html shows who has the GPUs.

      # While a server moves, it holds GPUs on two hosts.
      - alert: GpuQuotaExceeded
        expr: -gpufleet_project_quota_left_gpus > 0
        for: 90m
        labels:
          severity: info
        annotations:
          summary: "Project {{ $labels.project }} exceeds its quota for pool {{ $labels.pool }} by {{ $value }}."
          description: The limit was lowered, or Nova does not enforce it, as on a resize or an unshelve.

      - alert: GpuHostNotCounted
        expr: gpufleet_host_counted == 0
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: "The audit does not count the GPUs of {{ $labels.host }}."
          description: The host could not be read in full, or the audit ran with --limit.

      - alert: GpuCloudNotRead
        expr: gpufleet_cloud_read == 0
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: The audit cannot read all of Placement and Nova's API.
          description: Many checks are skipped, and the projects may be missing. audit.html has the reason.

      - alert: GpuAuditStale
        expr: time() - gpufleet_audit_timestamp_seconds > 3 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The last audit is {{ $value | humanizeDuration }} old."
          description: Its metrics no longer describe the fleet. Check the job that runs gpufleet.compute.audit.

      - alert: GpuAuditMissing
        expr: absent(gpufleet_audit_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no metrics of the GPU audit.
          description: Check that gpufleet.prom is in the textfile folder of a node_exporter that is scraped.

  # From gpufleet-health.prom, which the timer of gpufleet.compute.monitor writes on each host.
  - name: gpufleet-health
    rules:
      - alert: GpuCardDead
        expr: (gpufleet_card_up == 0) * on (job, instance, card) group_left (model, serial, slot) gpufleet_card_info
        labels:
          severity: critical
        annotations:
          summary: "The card {{ $labels.card }} of {{ $labels.instance }} is dead or missing."
          description: Nova may go on choosing it. Run gpufleet.compute.repair, and then replace the card.

      - alert: GpuCardFailing
        expr: |-
          gpufleet_card_fault{signal=~"card-(remap-failed|xid|ecc-errors|pcie-errors)"}
          * on (job, instance, card) group_left (model, serial, slot) gpufleet_card_info
        labels:
          severity: critical
        annotations:
          summary: "The card {{ $labels.card }} of {{ $labels.instance }} shows {{ $labels.signal }}."
          description: Its guests may crash or lose data. gpufleet.compute.audit has the details and the fix.

      # Every other signal, but for those that have an alert of their own.
      - alert: GpuCardDegraded
        expr: |-
          gpufleet_card_fault{signal!~"card-(remap-failed|xid|ecc-errors|pcie-errors|dead|missing|not-answering)"}
          * on (job, instance, card) group_left (model, serial, slot) gpufleet_card_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The card {{ $labels.card }} of {{ $labels.instance }} shows {{ $labels.signal }}."
          description: It works, but is slower or needs a reset. gpufleet.compute.audit has the details and the fix.

      - alert: GpuRestoreFailed
        expr: gpufleet_restore_ok == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} could not set up its cards at boot."
          description: Guests on those cards cannot start. Read `journalctl -u gpufleet-restore`, and run gpufleet.compute.repair.

      - alert: GpuDriverNotAnswering
        expr: gpufleet_nvidia_smi_ok == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "nvidia-smi on {{ $labels.instance }} hangs or fails."
          description: Memory errors are not seen until it answers. Look for Xid errors in the kernel's log.

      - alert: GpuKernelLogUnreadable
        expr: gpufleet_kernel_log_ok == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The GPU monitor cannot read the kernel's log on {{ $labels.instance }}."
          description: Xid errors are not counted. gpufleet.compute.audit has the reason.

      - alert: GpuHealthStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?gpufleet-health\\.prom"} > 10 * 60
        labels:
          severity: warning
        annotations:
          summary: "The cards' health on {{ $labels.instance }} is {{ $value | humanizeDuration }} old."
          description: A fault would go unnoticed. Run `systemctl status gpufleet-health.timer gpufleet-health.service` there.

      # It ends a day after the metrics, so a host that was decommissioned does not alert for good.
      - alert: GpuHealthMissing
        expr: |-
          (last_over_time(gpufleet_restore_ok[1d]) unless gpufleet_restore_ok)
          and on (job, instance) up
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} no longer reports its cards' health."
          description: Its node_exporter is down, or gpufleet-health.prom is gone or cannot be parsed.
