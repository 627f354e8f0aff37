---
rookery_version: 0.1.0
# Empty: apt takes the packages from a repository that you have set up.
rookery_package_dir: ""
rookery_architecture: amd64
