---
title: gpufleet.compute
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
notesdir: fragments
keep_fragments: false
output:
  - file: CHANGELOG.md
    format: md
    global_toc: false
    per_release_toc: false
