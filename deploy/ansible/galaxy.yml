---
namespace: rookery
name: farm
version: 0.1.0
description: Installs, upgrades and operates a Rookery GPU mining farm
repository: ""
readme: README.md
authors:
  - The Rookery authors
license:
  - MIT
tags:
  - application
  - linux
