# The bulk of the data crosses now, for days if need be. Each wave's preflight then copies only what has changed.
id: seed
title: Copy the bulk of the data
owner: network
after: [phase2]
auto: true
steps:
  - id: seed-datasets
    title: Copy the datasets, and compare them byte for byte
    hosts: cloud_login
    when: {value: vars.copy.datasets, equals: true}
    for_each: ${{ vars.datasets }}
    item_defaults: ${{ vars.job_defaults }}
    uses: data.copy
    with: &copy
      from: ${{ item.from }}
      movers: ${{ vars.copy.movers }}
      movers_by: ${{ vars.copy.movers_by }}
      slurm_options: ${{ vars.copy.slurm_options }}
      streams: ${{ vars.copy.streams }}
      bandwidth: ${{ vars.copy.bandwidth }}
      target: ${{ vars.copy.target }}
      to: ${{ item.to }}
      tool: ${{ vars.copy.tool }}
      remote: ${{ vars.copy.remote }}
      address: ${{ vars.copy.address }}
      options: ${{ item.copy_options }}
      exclude: ${{ item.copy_exclude }}
      extra: ${{ item.extra }}
      records: ${{ vars.copy.records }}
      reread: ${{ vars.copy.reread }}
      keep_owners: ${{ item.keep_owners }}
      groups: ${{ vars.copy.groups }}
      as_owner: ${{ vars.copy.as_owners }}
      user: ${{ item.user }}
      users: ${{ item.mapping.users }}
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

  - id: find-checkpoints
    title: Find the jobs' checkpoint folders
    when: &early {value: vars.copy.early, equals: true}
    hosts: cloud_login
    uses: scheduler.select
    cluster: ${{ vars.clusters.cloud }}
    with:
      jobs: ${{ vars.jobs }}
      early: true
      mapping: ${{ vars.job_defaults.mapping }}
      trainer: ${{ vars.job_defaults.trainer }}
      trainers: ${{ vars.trainers }}
    sudo: ${{ vars.sudo }}

  - id: seed-checkpoints
    title: Copy the checkpoints so far
    hosts: cloud_login
    when: *early
    for_each: ${{ steps.find-checkpoints.jobs }}
    allow_empty: true
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: data.copy
    with: {<<: *copy, pass: bulk}
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

gate:
  criteria:
    - id: datasets-agree
      when: {value: vars.copy.datasets, equals: true}
      value: seed-datasets.files
      at_least: 0
