---
minor_changes:
  - gpu_cloud_info - servers have ``project_name`` and ``created``, and migrations have ``kind``.
  - >-
    gpu_cloud_info - a cell of Nova that is down gives a warning and ``silent_hosts`` while another cell answers, also
    with ``strict``. ``provision`` and ``repair`` go on in the other cells.
  - nova_service_pause - the new option ``temporary`` makes a pause that the next run of a playbook may end.
bugfixes:
  - >-
    nova_service_pause - no playbook ends an operator's pause any more. One that was made with 0.2.0 looks like that of
    a killed run, so run the module once more on such a host before the next ``provision`` or ``repair``.
  - >-
    nova_service_pause - also wait for incoming evacuations, snapshots, reboots, changes of volumes and ports, and
    every other task that a restart would break.
  - A listing of servers no longer lacks its later pages while servers are being built.
  - A host whose ``compute_id`` or domain differs is no longer taken for another host with the same short name.
  - A cloud with several regions and no ``region_name`` is refused. The first region was used without a word.
  - Listing the hypervisors no longer makes Nova ask each of them for its uptime.
