# Production stops at `checkpoint`. `migrate rollback phase3` has the jobs training in the cloud again.
id: phase3
name: checkpoint
title: Checkpoint the jobs and copy their data
owner: recovery
requires: [platform, network]
waves: ${{ vars.waves }}
wave_defaults: ${{ vars.wave_defaults }}
window: ${{ wave.window }}
steps:
  # Apart from the move, so that no job is stopped while another still has hours to catch up.
  - id: catch-up
    title: Copy what each job has saved since preflight
    for_each: ${{ steps.prove.done }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    on_failure: undo
    leave_behind: ${{ vars.cutover.leave_behind }}
    steps:
      - id: copy-again
        hosts: cloud_login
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
          pass: bulk
          check_extra: true
        sudo: ${{ vars.copy.as_owners }}
        timeout: ${{ vars.copy.timeout }}

  # Preflight may be hours old, and a window that closed midway would leave the jobs stopped.
  - id: time-left
    title: The move still fits what is left of the window
    hosts: login
    when: {value: wave.window.end, matches: "."}
    uses: cutover.forecast
    with:
      jobs: ${{ steps.find-jobs.jobs }}
      sizes: ${{ all.latest.bytes }}
      measured_rate: ${{ all.circuit.bits_per_s }}
      rate: ${{ vars.circuit.at_least }}
      bandwidth: ${{ vars.copy.bandwidth }}
      save_time: ${{ vars.cutover.save_time }}
      start_time: ${{ vars.cutover.start_time }}
      window_end: ${{ wave.window.end }}
    sudo: ${{ vars.as_owners }}
    expect:
      - value: window_to_spare
        at_least: 0
        hint: No job has been stopped. Lengthen the window, or move another day.

  - id: drain
    title: Close the cloud cluster to new jobs
    hosts: cloud_login
    when: {value: wave.name, equals: ""}
    uses: scheduler.close
    cluster: ${{ vars.clusters.cloud }}
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      close_partitions: false
      keep: ${{ steps.find-jobs.jobs }}
      restart: false
      power_saving: ${{ vars.slurm.power_saving }}
      wait: ${{ vars.slurm.drain_wait }}
    sudo: ${{ vars.sudo }}

  - id: keep-nodes
    title: Keep the jobs' cloud nodes for a rollback
    hosts: cloud_login
    when: {value: wave.name, matches: "."}
    uses: scheduler.close
    cluster: ${{ vars.clusters.cloud }}
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      jobs: ${{ steps.find-jobs.jobs }}
      skip_unknown: true
      restart: false
      power_saving: ${{ vars.slurm.power_saving }}
    sudo: ${{ vars.sudo }}

  - id: move
    title: Save, stop and copy each job. One that fails goes back to training
    for_each: ${{ steps.catch-up.done }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    on_failure: undo
    leave_behind: ${{ vars.cutover.leave_behind }}
    steps:
      - id: record-jobs
        title: Record it, with its batch script or manifest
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

      # Before the signal, because a job that requeues itself may empty its log.
      - id: cloud-progress
        title: Record its last losses and its step time
        hosts: cloud_login
        uses: workload.progress
        cluster: ${{ vars.clusters.cloud }}
        with:
          log: ["${{ steps.record-jobs.log }}", "${{ steps.record-jobs.error_log }}"]
          own_log: ${{ item.log }}
          task_logs: ${{ steps.record-jobs.task_logs }}
          required: ${{ vars.require_logs }}
          pattern: ${{ item.log_pattern }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
        sudo: ${{ vars.sudo }}

      - id: checkpoint
        title: Have it save
        hosts: cloud_login
        uses: scheduler.save
        cluster: ${{ vars.clusters.cloud }}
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
          save_time: ${{ item.save_time }}
          passes_signal: ${{ item.passes_signal }}
          repeat_completed: ${{ item.repeat_completed }}
          wait: ${{ item.wait }}
          settle: ${{ item.settle }}
          log: ${{ item.log }}
          log_pattern: ${{ item.log_pattern }}
          restart_wait: ${{ item.start_wait }}
          record: ${{ steps.record-jobs.record }}
          reopen_nodes: true
        sudo: ${{ vars.sudo }}
        estimate: 10m

      - id: verify
        title: The checkpoint is whole, and enough to resume from
        hosts: ${{ vars.checkpoint.cloud_hosts }}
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
        title: Stop it, and keep it queued for a rollback
        hosts: cloud_login
        uses: scheduler.hold
        cluster: ${{ vars.clusters.cloud }}
        with:
          job_id: ${{ steps.checkpoint.job_id }}
          allow_gone: true
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
          log: ${{ item.log }}
          log_pattern: ${{ item.log_pattern }}
          restart_wait: ${{ item.start_wait }}
          record: ${{ steps.record-jobs.record }}
          reopen_nodes: true
        sudo: ${{ vars.sudo }}

      - id: copy-final
        title: Copy what is new
        hosts: cloud_login
        uses: data.copy
        with: {<<: *copy, pass: final, check_extra: false}
        sudo: ${{ vars.copy.as_owners }}
        timeout: ${{ vars.copy.timeout }}
        estimate: 30m

      - id: verify-copy
        title: The checkpoint that it will load on the new nodes is the verified one
        hosts: ${{ wave.nodes }}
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
    - {id: cloud-idle, value: hold.held, equals: 1}
    - {id: checkpoint-confirmed, value: verify-copy.files, at_least: 1, waivable: false}
  approval:
    by: recovery
    unless: {value: vars.cutover.unattended, equals: true}
