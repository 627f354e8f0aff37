---
- name: Note which GPUs work
  ansible.builtin.command: cat /run/rookery-agent/status.json
  register: rookery_agent_survey
  changed_when: false
  failed_when: rookery_agent_survey.rc > 1
  check_mode: false
