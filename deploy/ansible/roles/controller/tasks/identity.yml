---
# A controller without a key takes that of any other, so the first one can be replaced too. Only
# when none has a key does it make one, at its start.
- name: Take the fingerprint of the farm's key
  ansible.builtin.shell: |
    set -eo pipefail
    [ ! -e /var/lib/rookery/identity ] || cut -d ' ' -f 2 /var/lib/rookery/identity | sha256sum
  args:
    executable: /bin/bash
  delegate_to: "{{ item }}"
  loop: "{{ rookery_controller_hosts }}"
  register: rookery_controller_keys
  changed_when: false
  check_mode: false

- name: Note who has it
  ansible.builtin.set_fact:
    rookery_controller_holders: "{{ rookery_controller_keys.results | selectattr('stdout') | map(attribute='item') | list }}"

- name: Check that the controllers belong to one farm
  ansible.builtin.assert:
    that: rookery_controller_keys.results | map(attribute='stdout') | select | unique | length <= 1
    fail_msg: >-
      {{ rookery_controller_holders | join(', ') }} do not all have the same /var/lib/rookery/identity.
      Stop the one that is new to this farm, and move its /var/lib/rookery away
    quiet: true

- name: Copy it from another controller
  when: rookery_controller_holders | length > 0 and inventory_hostname not in rookery_controller_holders
  block:
    - name: Read the key
      ansible.builtin.slurp:
        src: /var/lib/rookery/identity
      delegate_to: "{{ rookery_controller_holders | first | default(inventory_hostname) }}"
      register: rookery_controller_key
      no_log: true

    - name: Make the state directory
      ansible.builtin.file:
        path: /var/lib/rookery
        state: directory
        owner: rookery
        group: rookery
        mode: "0700"

    - name: Write the key
      ansible.builtin.copy:
        content: "{{ rookery_controller_key.content | b64decode }}"
        dest: /var/lib/rookery/identity
        owner: rookery
        group: rookery
        mode: "0600"
        force: false
      no_log: true
      diff: false
