# Upgrades the GPU nodes' drivers and firmware while the cluster works: a canary, a soak, then the others in batches.
# Fill in site.yaml, inventory.ini, people.yaml and owners.yaml, and choose your GPUs' profile below. Then:
# migrate validate
version: 1
name: ${{ vars.name }}
title: ${{ vars.title }}
inventory: inventory.ini
ssh:
  config: ${{ vars.ssh_config }}

# Later files win, key by key.
vars:
  - defaults.yaml
  - profiles/h100.yaml # or a100, h200, b200, gb200
  - site.yaml
check_vars: {unknown: error}

people: people.yaml
owners: owners.yaml

# They run as patch/canary, soak/canary, patch/fleet.
phases:
  - phases/patch.yaml
  - phases/soak.yaml
