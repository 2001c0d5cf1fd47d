---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: >-
        The first release. It provisions, audits, verifies, repairs and adopts GPU pools on Nova 22.2.1 to 34.
        It has run only on imitated GPUs.
    release_date: "2026-12-25"
  0.2.0:
    changes:
      release_summary: Large fleets, AWX, and safety under faults. It has run only on imitated GPUs.
      minor_changes:
        - Add metadata for execution environments. Audits can run as sliced AWX jobs.
        - Cloud modules that target the controller's own Python run inside its process, which saves a second a task.
        - Planning and auditing take time in proportion to the fleet.
        - Input past the limits in ``docs/limits.md`` is refused.
        - jmespath is needed only for a pool's ``where``.
        - gpu_facts - report ``stranded``, and each card's ``smi_error``.
      security_fixes:
        - >-
          nova_gpu_config - ``/var/lib/gpufleet/nova-config.json`` no longer holds copies of nova.conf. An existing
          file keeps its copy, for root alone, until the next change.
        - nova_gpu_config - passwords are masked in errors that are quoted from Nova's log.
        - Text from a host's nova.conf can no longer reach Kolla's inputs as Jinja.
      bugfixes:
        - nova-compute is reloaded after one of its providers is deleted, which used to fail its boots for minutes.
        - An extra spec that is null, a list or a mapping is refused. It used to be sent as text.
        - A card that a killed run left between two drivers is bound again.
        - A write that is stuck in the kernel ends the task, and says that the host needs a reboot.
        - A lost answer, a passing conflict or a short outage of the cloud no longer fails the run.
        - The restore at boot carries on with a full disk or a damaged layout.
        - adopt - work on ansible-core 2.18.
        - provision - refuse an inventory without ``gpu_compute``.
        - provision - refuse a sliced AWX job, which is known by a workflow with the name of its job template.
    release_date: "2026-12-25"
