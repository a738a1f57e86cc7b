# Finds today's jobs, and all that could go wrong with them, before any is stopped.
id: preflight
title: Prove that each job can move
owner: recovery
requires: [platform, network]
after: [commission, seed]
auto: true
waves: ${{ vars.waves }}
wave_defaults: ${{ vars.wave_defaults }}
after_wave: ${{ vars.cutover.next_wave_after }}
steps:
  - id: find-jobs
    title: Find the wave's jobs
    hosts: cloud_login
    uses: scheduler.select
    cluster: ${{ vars.clusters.cloud }}
    with:
      jobs: ${{ vars.jobs }}
      only: ${{ wave.jobs }}
      wave: ${{ wave.name }}
      mapping: ${{ vars.job_defaults.mapping }}
      trainer: ${{ vars.job_defaults.trainer }}
      trainers: ${{ vars.trainers }}
    sudo: ${{ vars.sudo }}

  # What phase 4 will ask again.
  - id: nodes-answer
    title: Every node answers, and has its storage
    hosts: ${{ wave.nodes }}
    min_hosts: ${{ vars.quarantine.min_nodes }}
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}
      peers: ${{ vars.management.peers }}
      services: ${{ vars.management.services }}
      mounts: ${{ vars.storage.mounts }}
      read_only_mounts: ${{ vars.storage.read_only_mounts }}

  - id: nodes-healthy
    title: Every GPU is healthy
    hosts: ${{ wave.nodes }}
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: nodes-open
    title: Every node takes jobs
    hosts: login
    uses: scheduler.ready
    cluster: ${{ vars.clusters.colo }}
    with:
      nodes: ${{ wave.nodes }}
      partitions: ${{ vars.slurm.partitions }}
      gpus: ${{ vars.gpu.gpus }}
      device_plugin: ${{ vars.kubernetes.device_plugin }}
      resume_reason: nothing # only `commission` puts a node into service
      wait: 10s
    sudo: ${{ vars.sudo }}
    rehearse: true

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
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

  - id: prove
    title: Each job can be saved, copied and started
    for_each: ${{ steps.find-jobs.jobs }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    steps:
      - id: describe
        title: Read its batch script or manifest
        hosts: cloud_login
        uses: scheduler.describe
        cluster: ${{ vars.clusters.cloud }}
        with:
          job: ${{ item.name }}
          job_id: ${{ item.id }}
          user: ${{ item.owner }}
          namespace: ${{ item.namespace }}
          kind: ${{ item.kind }}
          state: running
          single: true
          trainers: ${{ vars.trainers }}
        sudo: ${{ vars.sudo }}

      - id: identity
        title: The colocation has all that it needs
        hosts: login
        uses: scheduler.admit
        cluster: ${{ vars.clusters.colo }}
        with:
          record: ${{ steps.describe.record }}
          nodes: ${{ wave.nodes }}
          check_queue: true
          ignore: ${{ item.ignore }}
          user: ${{ item.user }}
          mapping: ${{ item.mapping }}
          copied: ["${{ item }}", "${{ vars.datasets }}"]
          options: ${{ item.options }}
          arguments: ${{ item.arguments }}
          environment: ${{ item.environment }}
          workdir: ${{ item.workdir }}
          patch: ${{ item.patch }}
          script: ${{ item.script }}
          as_owner: ${{ vars.as_owners }}
        sudo: ${{ vars.sudo }}

      - id: can-save
        title: It catches the signal, and could be started again
        hosts: cloud_login
        uses: scheduler.can_save
        cluster: ${{ vars.clusters.cloud }}
        with:
          job_id: ${{ steps.describe.job_id }}
          record: ${{ steps.describe.record }}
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
          save_time: ${{ item.save_time }}
          passes_signal: ${{ item.passes_signal }}
          repeat_completed: ${{ item.repeat_completed }}
          wait: ${{ item.wait }}
          settle: ${{ item.settle }}
          log: ${{ item.log }}
          log_pattern: ${{ item.log_pattern }}
          restart_wait: ${{ item.start_wait }}
        sudo: ${{ vars.sudo }}

      - id: trains
        title: Record its last losses and its step time
        hosts: cloud_login
        uses: workload.progress
        cluster: ${{ vars.clusters.cloud }}
        with:
          log: ["${{ steps.describe.log }}", "${{ steps.describe.error_log }}"]
          own_log: ${{ item.log }}
          task_logs: ${{ steps.describe.task_logs }}
          required: ${{ vars.require_logs }}
          pattern: ${{ item.log_pattern }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
        sudo: ${{ vars.sudo }}

      - id: latest
        title: Find its latest checkpoint
        hosts: cloud_login
        uses: checkpoint.latest
        with:
          path: ${{ item.from }}/${{ item.pattern }}
          folder: ${{ item.from }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
        sudo: ${{ vars.as_owners }}

      - id: latest-sound
        title: That is whole, and enough to resume from
        hosts: ${{ vars.checkpoint.cloud_hosts }}
        when: &has-saved {value: latest.bytes, at_least: 1}
        uses: checkpoint.verify
        with: &verify
          path: ${{ steps.latest.path }}
          wait: ${{ vars.cutover.save_time }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
          require: ${{ item.require }}
          keys: ${{ item.keys }}
          ranks: ${{ item.ranks }}
          filesystems: ${{ item.filesystems }}
          scratch: ${{ item.scratch }}
        sudo: ${{ vars.as_owners }}
        timeout: 6h

      - id: copy-early
        title: Copy its checkpoints so far, and look for leftovers there
        hosts: cloud_login
        uses: data.copy
        with: {<<: *copy, pass: bulk, check_extra: true}
        sudo: ${{ vars.copy.as_owners }}
        timeout: ${{ vars.copy.timeout }}

  - id: trial
    title: Each job starts on the new cluster, from a copy of its latest checkpoint
    for_each: ${{ steps.prove.done }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    when: *has-saved
    steps:
      - id: trial-copy
        hosts: cloud_login
        uses: data.copy
        with:
          <<: *copy
          to: ${{ item.to }}.rehearsal/checkpoints
          leave_out: ${{ steps.latest.others }}
          pass: bulk
        sudo: ${{ vars.copy.as_owners }}
        timeout: ${{ vars.copy.timeout }}
        rehearsal_only: true

      - id: trial-verify
        hosts: ${{ wave.nodes }}
        uses: checkpoint.verify
        with:
          <<: *verify
          path: ${{ item.to }}.rehearsal/checkpoints/${{ item.pattern }}
          wait: 0s
        sudo: ${{ vars.as_owners }}
        timeout: 6h
        rehearsal_only: true

      - id: trial-start
        hosts: login
        uses: scheduler.trial
        cluster: ${{ vars.clusters.colo }}
        with:
          record: ${{ steps.describe.record }}
          checkpoints: ${{ item.to }}
          vouched: ${{ item.safe_to_rehearse }}
          as_owner: ${{ vars.as_owners }}
          user: ${{ item.user }}
          mapping: ${{ item.mapping }}
          copied: ["${{ item }}", "${{ vars.datasets }}"]
          options: ${{ item.options }}
          arguments: ${{ item.arguments }}
          environment: ${{ item.environment }}
          workdir: ${{ item.workdir }}
          patch: ${{ item.patch }}
          script: ${{ item.script }}
          resumes_from: ${{ steps.trial-verify.saved_steps }}
          before: ${{ steps.trains.record }}
          loss_within: ${{ item.loss_within }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
          log: ${{ item.new_log }}
          pattern: ${{ item.log_pattern }}
          wait: ${{ item.start_wait }}
          copy_seconds: ${{ steps.trial-copy.seconds }}
          verify_seconds: ${{ steps.trial-verify.seconds }}
        sudo: ${{ vars.as_owners }}
        timeout: 6h
        rehearsal_only: true

  - id: forecast
    title: How long the jobs will be stopped, and whether their next checkpoints have room
    hosts: login
    uses: cutover.forecast
    with:
      jobs: ${{ steps.find-jobs.jobs }}
      sizes: ${{ all.latest.bytes }}
      measured_rate: ${{ all.circuit.bits_per_s }}
      rate: ${{ vars.circuit.at_least }}
      bandwidth: ${{ vars.copy.bandwidth }}
      save_time: ${{ vars.cutover.save_time }}
      start_time: ${{ vars.cutover.start_time }}
      budget: ${{ vars.downtime_budget }}
      spent: ${{ downtime.so_far }}
      window_start: ${{ wave.window.start }}
      window_end: ${{ wave.window.end }}
    sudo: ${{ vars.as_owners }}

gate:
  criteria:
    - id: jobs-of-today
      value: find-jobs.count
      at_least: 1
      max_age: ${{ vars.cutover.preflight_max_age }}
    - id: copies-of-today
      value: copy-early.seconds
      at_least: 0
      max_age: ${{ vars.cutover.preflight_max_age }}
    - id: datasets-of-today
      when: {value: vars.copy.datasets, equals: true}
      value: copy-datasets.files
      at_least: 0
      max_age: ${{ vars.cutover.preflight_max_age }}
    - id: fits-budget
      when: {value: vars.downtime_budget, matches: "."}
      value: forecast.budget_to_spare
      at_least: 0
      hint: &too-long Move fewer jobs in this wave. A rehearsal replaces cutover.start_time with what it measures.
      see_also: [forecast.downtime]
    - id: fits-window
      when: {value: wave.window.end, matches: "."}
      value: forecast.window_to_spare
      at_least: 0
      hint: *too-long
      see_also: [forecast.downtime]
  # In place of the approvals of phases 3 and 4.
  approval:
    - {by: recovery, when: &unattended {value: vars.cutover.unattended, equals: true}}
    - {by: platform, when: *unattended}
