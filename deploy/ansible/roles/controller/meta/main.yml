---
galaxy_info:
  author: The Rookery authors
  description: Runs a Rookery controller
  license: MIT
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
