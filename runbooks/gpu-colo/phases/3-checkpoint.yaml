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
      compare: sizes
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

  - id: copy-early
    title: Copy the checkpoints so far, while the jobs still run
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: data.copy
    with: {<<: *copy, pass: bulk, check_extra: true}
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

  - id: find-jobs
    title: Find each job
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.jobs
    with: &find
      job: ${{ item.name }}
      job_id: ${{ item.id }}
      user: ${{ item.owner }}
      state: running
      single: true
      trainers: ${{ vars.trainers }}
    sudo: ${{ vars.sudo }}

  - id: identity
    title: The colocation has each job's owner, account and paths
    hosts: login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: site.identity
    with:
      record: ${{ steps.find-jobs.record }}
      nodes: gpu
      ignore: ${{ item.ignore }}
      user: ${{ item.user }}
      mapping: ${{ item.mapping }}
      copied: ["${{ item }}", "${{ vars.datasets }}"]
      options: ${{ item.options }}
      arguments: ${{ item.arguments }}
      environment: ${{ item.environment }}
      workdir: ${{ item.workdir }}
      script: ${{ item.script }}
      as_owner: ${{ vars.as_owners }}
    sudo: ${{ vars.sudo }}

  # Before the signal, because a job that requeues itself may empty its log.
  - id: cloud-progress
    title: Record each job's last losses and its step time
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults:
      log: ["${{ steps.find-jobs.log }}", "${{ steps.find-jobs.error_log }}"]
      log_pattern: ${{ vars.job_defaults.log_pattern }}
      trainer: ${{ vars.job_defaults.trainer }}
    uses: workload.progress
    with:
      log: ${{ item.log }}
      task_logs: ${{ steps.find-jobs.task_logs }}
      required: ${{ vars.require_logs }}
      pattern: ${{ item.log_pattern }}
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
    sudo: ${{ vars.sudo }}

  - id: drain
    title: Close the cloud cluster to new jobs
    hosts: cloud_login
    uses: slurm.drain
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      keep: ${{ vars.jobs }}
      job_defaults:
        trainer: ${{ vars.job_defaults.trainer }}
        log: ${{ vars.job_defaults.log }}
        log_pattern: ${{ vars.job_defaults.log_pattern }}
      trainers: ${{ vars.trainers }}
      power_saving: ${{ vars.slurm.power_saving }}
      wait: ${{ vars.slurm.drain_wait }}
      restart_wait: ${{ vars.job_defaults.start_wait }}
    sudo: ${{ vars.sudo }}

  # Again, because some of an array's tasks may have ended during the drain, and must not run twice.
  - id: record-jobs
    title: Record each job, with its batch script and options
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.jobs
    with: *find
    sudo: ${{ vars.sudo }}

  - id: find-queued
    title: Record the queued jobs that move
    hosts: cloud_login
    when: &queued {value: vars.queued.move, equals: true}
    uses: slurm.jobs
    with:
      state: queued
      job: ${{ vars.queued.name }}
      job_id: ${{ vars.queued.id }}
      user: ${{ vars.queued.owner }}
      account: ${{ vars.queued.account }}
      partition: ${{ vars.queued.partition }}
    sudo: ${{ vars.sudo }}

  - id: queued-identity
    title: The colocation has their owners, accounts and paths
    hosts: login
    when: *queued
    uses: site.identity
    with:
      record: ${{ steps.find-queued.record }}
      nodes: gpu
      ignore: ${{ vars.queued.ignore }}
      options: ${{ vars.queued.options }}
      mapping: ${{ vars.mapping }}
      copied: ["${{ vars.jobs }}", "${{ vars.datasets }}"]
    sudo: ${{ vars.sudo }}

  - id: hold-queued
    title: Keep them from starting in the cloud
    hosts: cloud_login
    when: *queued
    uses: slurm.hold
    with:
      job_id: ${{ steps.find-queued.job_ids }}
    sudo: ${{ vars.sudo }}

  - id: checkpoint
    title: Have each job save
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.checkpoint
    with:
      job_id: ${{ steps.record-jobs.job_id }}
      checkpoint: ${{ item.from }}/${{ item.pattern }}
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
      save: ${{ item.save }}
      accept_lost_steps: ${{ item.accept_lost_steps }}
      signal: ${{ item.signal }}
      after: ${{ item.after }}
      run_rest_of_script: ${{ item.run_rest_of_script }}
      continue_signal: ${{ item.continue_signal }}
      deliver: ${{ item.deliver }}
      processes: ${{ item.processes }}
      deaf_ranks: ${{ item.deaf_ranks }}
      wait: ${{ item.wait }}
      settle: ${{ item.settle }}
      log: ${{ item.log }}
      log_pattern: ${{ item.log_pattern }}
      restart_wait: ${{ item.start_wait }}
    sudo: ${{ vars.sudo }}
    estimate: 10m

  - id: verify
    title: The checkpoint is whole, and enough to resume from
    hosts: ${{ vars.checkpoint.cloud_hosts }}
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: checkpoint.verify
    with: &verify
      path: ${{ steps.checkpoint.path }}
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
      require: ${{ item.require }}
      keys: ${{ item.keys }}
      ranks: ${{ item.ranks }}
      filesystems: ${{ item.filesystems }}
      scratch: ${{ item.scratch }}
    sudo: ${{ vars.as_owners }}
    timeout: 6h
    estimate: 15m

  - id: hold
    title: Stop the jobs, and keep them queued for a rollback
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.hold
    with:
      job_id: ${{ steps.checkpoint.job_id }}
      allow_gone: true
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
      log: ${{ item.log }}
      log_pattern: ${{ item.log_pattern }}
      restart_wait: ${{ item.start_wait }}
    sudo: ${{ vars.sudo }}

  - id: cloud-empty
    title: Nothing runs on the cloud's nodes
    hosts: cloud_login
    uses: slurm.drain
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      power_saving: ${{ vars.slurm.power_saving }}
    sudo: ${{ vars.sudo }}

  # Old checkpoints are compared by size only. The next step reads every byte of the one that counts.
  - id: copy-final
    title: Copy what is new
    hosts: cloud_login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: data.copy
    with: {<<: *copy, pass: final}
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}
    estimate: 30m

  - id: verify-copy
    title: The checkpoint that the job will load in the colocation is the verified one
    hosts: login
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: checkpoint.verify
    with:
      <<: *verify
      path: ${{ item.to }}/${{ item.pattern }}
      digest: ${{ steps.verify.digest }}
    sudo: ${{ vars.as_owners }}
    timeout: 6h
    estimate: 15m

gate:
  criteria:
    - {id: cloud-idle, value: cloud-empty.running, equals: 0}
    - {id: checkpoint-confirmed, value: verify-copy.files, at_least: 1, waivable: false}
  approval: {by: recovery}
