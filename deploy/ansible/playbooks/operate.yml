---
# Controllers do not talk to each other, so each is asked. One that fails does not stop the others.
- name: Tell every controller
  hosts: rookery_controllers
  become: true
  gather_facts: false
  vars:
    rookery_commands:
      pause: [pause]
      resume: [resume]
      revoke: [rig, revoke, "{{ rookery_rig | default('') }}"]
      rotate: [token, rotate]
    rookery_choice: >-
      {{ (['--rig=' ~ rookery_rig] if rookery_rig is defined else [])
         + (['--device=' ~ rookery_device] if rookery_device is defined else [])
         + (['--label=' ~ rookery_label] if rookery_label is defined else [])
         + (['--reason=' ~ rookery_reason] if rookery_reason is defined else [])
         + (['--now'] if rookery_now | default(false) | bool else [])
         + (['--all'] if rookery_all | default(false) | bool else []) }}
  tasks:
    - name: Check the variables
      ansible.builtin.assert:
        that:
          - rookery_action | default('') in rookery_commands
          - rookery_action != 'revoke' or rookery_rig is defined
        fail_msg: Pass -e rookery_action=pause, resume, revoke or rotate; revoke needs -e rookery_rig=NAME
        quiet: true

    - name: Run rookeryctl
      ansible.builtin.command:
        argv: "{{ ['rookeryctl'] + rookery_commands[rookery_action] + (rookery_choice if rookery_action in ['pause', 'resume'] else []) }}"
      register: rookery_reply
      changed_when: true

    - name: Show its reply
      ansible.builtin.debug:
        msg: "{{ rookery_reply.stdout | default('') }}"
