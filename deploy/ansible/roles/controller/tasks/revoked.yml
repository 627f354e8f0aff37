---
# A rig's credential holds at every controller, so one that is new, or was down, would admit a rig
# that the others have revoked. A controller that is stopped has no list to give.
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
