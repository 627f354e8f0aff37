---
galaxy_info:
  author: The Rookery authors
  description: Runs a Rookery agent, and waits until it mines
  license: MIT
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
