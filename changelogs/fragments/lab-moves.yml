---
minor_changes:
  - >-
    lab - ``Site`` can migrate a server cold and live, and resize, shelve, unshelve, evacuate, pause, suspend, snapshot and
    rebuild it, under real Nova. An action that fails raises ``LabError`` with Nova's reason.
  - lab - a site or a host can choose ``libvirt_version`` and ``qemu_version``.
