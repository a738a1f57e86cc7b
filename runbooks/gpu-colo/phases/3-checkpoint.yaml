# Production stops at `checkpoint`. `migrate rollback phase3` has the jobs training in the cloud again.
id: phase3
name: checkpoint
title: Checkpoint the jobs and copy their data
owner: recovery
requires: [platform, network]
window: ${{ vars.window }}
steps:
  - id: copy-datasets
    title: Bring the datasets up to date
    hosts: cloud_login
    when: {value: vars.copy.datasets, equals: true}
    for_each: ${{ vars.datasets }}
    uses: data.copy
    with: &copy
      from: ${{ item.from }}
      target: login
      to: ${{ item.to }}
      tool: ${{ vars.copy.tool }}
      remote: ${{ vars.copy.remote }}
      address: ${{ vars.copy.address }}
      options: ${{ vars.copy.options }}
      extra: ${{ vars.copy.extra }}
      compare: sizes
    timeout: ${{ vars.copy.timeout }}

  - id: copy-early
    title: Copy the checkpoints so far, while the jobs still run
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    uses: data.copy
    with: {<<: *copy, pass: bulk}
    timeout: ${{ vars.copy.timeout }}

  - id: drain
    title: Close the cloud cluster to new jobs
    hosts: cloud_login
    uses: slurm.drain
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      keep: ${{ vars.jobs }}
      wait: ${{ vars.slurm.drain_wait }}
    sudo: ${{ vars.sudo }}

  - id: checkpoint
    title: Have each job save
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    uses: slurm.checkpoint
    with:
      job: ${{ item.name }}
      checkpoint: ${{ item.from }}/${{ item.pattern }}
      signal: ${{ vars.checkpoint.signal }}
      deliver: ${{ vars.checkpoint.deliver }}
      wait: ${{ vars.checkpoint.wait }}
      settle: ${{ vars.checkpoint.settle }}
    sudo: ${{ vars.sudo }}
    estimate: 10m

  - id: verify
    title: The checkpoint is whole, and enough to resume from
    hosts: ${{ vars.checkpoint.cloud_hosts }}
    for_each: ${{ vars.jobs }}
    uses: checkpoint.verify
    with: &verify
      path: ${{ steps.checkpoint.path }}
      require: ${{ vars.checkpoint.require }}
      keys: ${{ vars.checkpoint.keys }}
      filesystems: ${{ vars.checkpoint.filesystems }}
      scratch: ${{ vars.checkpoint.scratch }}
    timeout: 6h
    estimate: 15m

  - id: hold
    title: Stop the jobs, and keep them queued for a rollback
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    uses: slurm.hold
    with:
      job: ${{ item.name }}
      job_id: ${{ steps.checkpoint.job_id }}
    sudo: ${{ vars.sudo }}

  - id: cloud-empty
    title: Nothing runs on the cloud's nodes
    hosts: cloud_login
    uses: slurm.drain
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
    sudo: ${{ vars.sudo }}

  # Old checkpoints are compared by size only. The next step reads every byte of the one that counts.
  - id: copy-final
    title: Copy what is new
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    uses: data.copy
    with: {<<: *copy, pass: final}
    timeout: ${{ vars.copy.timeout }}
    estimate: 30m

  - id: verify-copy
    title: The newest checkpoint in the colocation is the verified one
    hosts: login
    for_each: ${{ vars.jobs }}
    uses: checkpoint.verify
    with:
      <<: *verify
      path: ${{ item.to }}/${{ item.pattern }}
      digest: ${{ steps.verify.digest }}
    timeout: 6h
    estimate: 15m

gate:
  criteria:
    - {id: cloud-idle, value: cloud-empty.running, equals: 0}
    - {id: checkpoint-confirmed, value: verify-copy.files, at_least: 1, waivable: false}
  approval: {by: recovery}
