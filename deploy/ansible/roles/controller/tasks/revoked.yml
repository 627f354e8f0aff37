---
# A rig's credential holds at every controller, so one that is new, or was down, would admit a rig
# that the others have revoked.
- name: List the revoked keys
  ansible.builtin.command: rookeryctl rig revoked
  delegate_to: "{{ item }}"
  loop: "{{ [inventory_hostname] + rookery_controller_holders | reject('==', inventory_hostname) | list }}"
  register: rookery_controller_revoked
  changed_when: false
  failed_when: false

- name: Revoke those that only other controllers have
  ansible.builtin.command:
    argv: [rookeryctl, rig, revoke, --key, "{{ item }}"]
  loop: "{{ lists | flatten | difference(lists | first) }}"
  changed_when: true
  vars:
    lists: "{{ rookery_controller_revoked.results | map(attribute='stdout_lines', default=[]) | list }}"

- name: Name the controllers whose list is missing
  ansible.builtin.debug:
    msg: >-
      {{ silent | join(', ') }} gave no list of revoked keys. If a rig was revoked only there,
      {{ inventory_hostname }} admits it until a run finds both up
  when: silent | length > 0
  vars:
    told: "{{ rookery_controller_revoked.results | selectattr('rc', '==', 0) | map(attribute='item') | list }}"
    new: >-
      {{ rookery_controller_keys.results | selectattr('stdout', 'defined') | rejectattr('stdout')
         | map(attribute='item') | list }}
    silent: "{{ rookery_controller_hosts | difference(told + new) }}"
