---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: >-
        The first release. It provisions, audits, verifies, repairs and adopts GPU pools on Nova 22.2.1 to 34.
        It has run only on imitated GPUs.
    release_date: "2026-12-25"
