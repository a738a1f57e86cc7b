# Moves a GPU cluster from the cloud to colocation. Fill in site.yaml, inventory.ini, people.yaml, owners.yaml and
# cables.csv, and choose your GPUs' profile below. Then: migrate validate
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
check_vars:
  unknown: error
  entries: {jobs: job_defaults, datasets: job_defaults, waves: wave_defaults, services: service_defaults}

people: people.yaml
owners: owners.yaml

concurrent: true

downtime:
  from: checkpoint
  to: resume-jobs
  budget: ${{ vars.downtime_budget }}
  freeze: true # so that an edit for a later wave does not reopen what earlier ones have passed

phases:
  - phases/0-baseline.yaml
  - phases/1-prep.yaml
  - phases/2-fabric.yaml
  - phases/2a-commission.yaml
  - phases/2b-seed.yaml
  - phases/2c-preflight.yaml
  - phases/3-checkpoint.yaml
  - phases/4-cutover.yaml
  - phases/5-acceptance.yaml
  - phases/6-handover.yaml
