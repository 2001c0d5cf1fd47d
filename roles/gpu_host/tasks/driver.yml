---
- name: Bring the driver to the host and install it
  block:
    - name: Copy the driver
      ansible.builtin.copy:
        src: "{{ gpu_plan_orders.driver.path }}"
        dest: "{{ gpu_host_driver_copy }}"
        mode: "0600"
      diff: false
      when: gpu_plan_orders.driver.path is truthy and not ansible_check_mode

    - name: Download the driver
      ansible.builtin.get_url:
        url: "{{ gpu_plan_orders.driver.url }}"
        checksum: "{{ gpu_plan_orders.driver.checksum }}"
        dest: "{{ gpu_host_driver_copy }}"
        mode: "0600"
        timeout: 60
      when: gpu_plan_orders.driver.url is truthy and not ansible_check_mode

    - name: Install the driver
      gpufleet.compute.vgpu_host_driver:
        src: "{{ gpu_host_driver_copy }}"
        version: "{{ gpu_plan_orders.driver.version }}"
        libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
  always:
    - name: Remove the copy
      ansible.builtin.file:
        path: "{{ gpu_host_driver_copy }}"
        state: absent
