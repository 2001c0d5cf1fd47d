---
minor_changes:
  - >-
    Runs print plain text and far fewer tasks. The plan lists numbered steps, shows equal hosts together, and marks what
    restarts and what cannot be undone. Every playbook ends with a summary and with what to run next.
  - >-
    ``provision --check`` also shows the vGPUs, settings and flavors of a card whose VFs are still off, marked as
    expected.
  - >-
    ``provision`` audits the fleet as its plan would leave it, and refuses a plan that adds an error. Such a run used to
    fail only in its closing audit.
  - A finding in ``audit.json`` lists its ``devices``.
  - >-
    Tasks have new names, and a task applies all steps of a stage, so the counts in the recap differ. The roles'
    undocumented task files and facts are gone.
  - The next ``provision`` rewrites each host's ``restore.pyz`` once. That restarts nothing.
bugfixes:
  - >-
    A quarantined dead card that only its guest has was said to be chosen by Nova, and ``repair`` offered to quarantine
    it again and again.
