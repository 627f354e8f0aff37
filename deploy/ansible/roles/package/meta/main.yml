---
galaxy_info:
  author: The Rookery authors
  description: Installs or upgrades one of Rookery's packages, for the other two roles
  license: MIT
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
