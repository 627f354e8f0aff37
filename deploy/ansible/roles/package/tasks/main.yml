---
# Takes rookery_package and rookery_package_version, and sets rookery_outdated: the service runs a
# release that is no longer on the disk. That is found on the machine, so a run that broke off is
# finished by the next.
- name: Look at the installed release
  ansible.builtin.shell: |
    installed=$(dpkg-query --show --showformat='${db:Status-Status}=${Version}' {{ rookery_package }})
    program=$(readlink "/proc/$(systemctl show --value --property=MainPID {{ rookery_package }})/exe")
    printf '{"release": "%s", "program": "%s"}\n' "$installed" "$program"
  register: rookery_package_found
  changed_when: false
  check_mode: false

- name: Decide what is due
  ansible.builtin.set_fact:
    rookery_package_due: "{{ due }}"
    rookery_outdated: "{{ due or found.program.endswith('(deleted)') }}"
  vars:
    found: "{{ rookery_package_found.stdout | from_json }}"
    due: "{{ found.release != 'installed=' ~ rookery_package_version }}"

- name: Back up the ledger and the farm's key
  ansible.builtin.shell: |
    set -eu
    [ -f /var/lib/rookery/ledger.db ] && command -v rookeryctl >/dev/null || exit 0
    umask 077
    folder={{ rookery_controller_backup_dir | quote }}/$(date -u +%Y%m%dT%H%M%SZ)
    mkdir -p "$folder"
    cp /var/lib/rookery/identity "$folder"
    rookeryctl backup "$folder/ledger.db"
    echo "$folder"
  register: rookery_package_backup
  changed_when: rookery_package_backup.stdout | length > 0
  when: rookery_package_due and rookery_package == 'rookery-controller'

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ rookery_package_dir }}/{{ rookery_package }}_{{ rookery_package_version }}_{{ rookery_architecture }}.deb"
    dest: /var/cache/apt/{{ rookery_package }}.deb
    mode: "0644"
  when: rookery_package_due and rookery_package_dir | length > 0

- name: Install the package  # noqa: args[module]
  ansible.builtin.apt:
    deb: "{{ '/var/cache/apt/' ~ rookery_package ~ '.deb' if rookery_package_dir else omit }}"
    name: "{{ omit if rookery_package_dir else rookery_package ~ '=' ~ rookery_package_version }}"
    update_cache: true
    cache_valid_time: 3600
    install_recommends: false
    # An older controller may be unable to read the ledger.
    allow_downgrade: "{{ rookery_package == 'rookery-agent' }}"
    # The role restarts the service, once its configuration has been checked.
    policy_rc_d: 101
  when: rookery_package_due and not ansible_check_mode
