---
# A rig that is off drops out here and is listed at the end, rather than stop a batch. This also
# comes before a controller's restart, which idles the GPUs for a moment.
- name: Survey the machines
  hosts: rookery_rigs:rookery_controllers
  become: true
  gather_facts: false
  tasks:
    - name: Survey the rig
      ansible.builtin.import_role:
        name: rookery.farm.agent
        tasks_from: survey.yml

    # One that is off would fill a place in a batch, and hide the loss of all the others in it.
    - name: Note that it answers
      ansible.builtin.group_by:
        key: rookery_answering
      changed_when: false

    - name: Ask whether the controller has work
      ansible.builtin.command: rookeryctl health --ready
      register: rookery_controller_survey
      changed_when: false
      failed_when: false
      check_mode: false
      when: "'rookery_controllers' in group_names"

    - name: Note that it has
      ansible.builtin.group_by:
        key: rookery_ready
      changed_when: false
      when: rookery_controller_survey.rc | default(1) == 0

    # Another may be the last that mines, and the run may restart it.
    - name: Check that no controller is down, unless it was left out  # noqa: run-once[task]
      ansible.builtin.assert:
        that: down | length == 0
        fail_msg: "Controllers down: {{ down | sort | join(', ') }}. To go on, leave them out with --limit"
        quiet: true
      run_once: true
      vars:
        down: "{{ groups['rookery_controllers'] | default([]) | intersect(ansible_play_hosts_all) | difference(ansible_play_hosts) }}"

# Those without work come first, so that the rigs have somewhere to go while the others restart.
# One that fails is a whole batch, which ends the run. any_errors_fatal would also end it for a
# controller that is only asked about, and is down.
- name: Set up the controllers, one at a time
  hosts: >-
    {{ groups['rookery_controllers'] | default([]) | reject('in', groups['rookery_ready'] | default([])) | list
       + ['rookery_controllers'] }}
  become: true
  gather_facts: false
  serial: 1
  roles:
    - rookery.farm.controller

- name: Set up the rigs, in batches
  hosts: rookery_rigs:&rookery_answering
  become: true
  gather_facts: false
  # `-e rookery_batches=[1,5]` gives text.
  serial: "{{ rookery_batches | default([1, '10%', '25%']) | string | from_yaml }}"
  max_fail_percentage: 0
  pre_tasks:
    - name: Note who is in the batch
      ansible.builtin.set_fact:
        rookery_batch: "{{ ansible_play_batch }}"
  roles:
    - rookery.farm.agent
  post_tasks:
    # Ansible counts no unreachable host as failed, and would go on to the next batch.
    - name: Check that the batch has lost no rig
      ansible.builtin.assert:
        that: lost | length == 0
        fail_msg: "Rigs lost: {{ lost | join(', ') }}"
        quiet: true
      vars:
        lost: "{{ rookery_batch | difference(ansible_play_batch) }}"
