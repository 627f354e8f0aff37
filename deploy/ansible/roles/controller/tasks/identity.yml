---
# A controller without a key takes that of any other, so the first one can be replaced too. Only
# when all answer, and none has a key, does it make one, at its start.
- name: Take the fingerprint of the farm's key
  ansible.builtin.shell: |
    set -eo pipefail
    [ ! -e /var/lib/rookery/identity ] || cut -d ' ' -f 2 /var/lib/rookery/identity | sha256sum
  args:
    executable: /bin/bash
  delegate_to: "{{ item }}"
  loop: "{{ rookery_controller_hosts }}"
  register: rookery_controller_keys
  ignore_unreachable: true
  changed_when: false
  check_mode: false

- name: Note who has it
  ansible.builtin.set_fact:
    rookery_controller_holders: "{{ held | map(attribute='item') | list }}"
    rookery_controller_fingerprints: "{{ held | map(attribute='stdout') | unique | list }}"
  vars:
    held: "{{ rookery_controller_keys.results | selectattr('stdout', 'defined') | selectattr('stdout') | list }}"

- name: Check that no second key would be made
  ansible.builtin.assert:
    that: rookery_controller_holders | length > 0 or silent | length == 0
    fail_msg: >-
      The farm's key may be on {{ silent | join(', ') }}, which did not answer. Start that, or copy
      a backup of /var/lib/rookery/identity to this controller
    quiet: true
  vars:
    silent: "{{ rookery_controller_keys.results | selectattr('stdout', 'undefined') | map(attribute='item') | list }}"

- name: Check that the controllers belong to one farm
  ansible.builtin.assert:
    that: rookery_controller_fingerprints | length <= 1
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
