---
# The keys of the configuration file, but for partition and state_dir.
rookery_controller_config: {}
rookery_controller_partition: "{{ rookery_controller_hosts.index(inventory_hostname) + 1 }}/{{ rookery_controller_hosts | length }}"
rookery_controller_hosts: "{{ groups['rookery_controllers'] }}"
rookery_controller_backup_dir: /var/backups/rookery
# 0 does not wait for a pool's work.
rookery_controller_wait_seconds: 120
