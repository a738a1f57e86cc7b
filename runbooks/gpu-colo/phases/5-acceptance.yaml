id: phase5
name: acceptance
title: Accept the new cluster, and resume the jobs
owner: acceptance
requires: [platform, recovery]
window: ${{ vars.window }}
steps:
  - id: final-allreduce
    title: All-reduce across all nodes
    hosts: login
    uses: nccl.bandwidth
    with:
      nodes: gpu
      as_planned: ${{ vars.nccl.as_planned }}
      size: ${{ vars.nccl.size }}
      gpus_per_node: ${{ vars.nccl.ranks_per_node }}
      program: ${{ vars.nccl.program }}
      launcher_args: ${{ vars.nccl.options }}
      transport: ${{ vars.nccl.transport }}
      queue_wait: ${{ vars.nccl.queue_wait }}
      fabric: ${{ vars.fabric.type }}
      gid_index: ${{ vars.roce.gid_index }}
      dscp: ${{ vars.roce.dscp }}
    env: ${{ vars.nccl.env }}
    estimate: 10m

  - id: workload
    title: The representative workload on all nodes
    hosts: login
    uses: workload.benchmark
    with:
      nodes: gpu
      node_count: ${{ vars.workload.nodes }}
      script: ${{ vars.workload.script }}
      options: ${{ vars.workload.options }}
      arguments: ${{ vars.workload.arguments }}
      model: ${{ vars.workload.model }}
      input: ${{ vars.workload.input }}
      gpus_per_node: ${{ vars.nccl.ranks_per_node }}
      warmup: ${{ vars.workload.warmup }}
      min_steps: ${{ vars.workload.min_steps }}
      pattern: ${{ vars.workload.pattern }}
      unit: ${{ vars.workload.unit }}
      sample_every: ${{ vars.workload.sample_every }}
    timeout: ${{ vars.workload.timeout }}
    estimate: 30m

  # On a slow cluster the jobs stay off the nodes, which the next measurement needs.
  - id: depart
    title: Each job is still held in the cloud, and is marked there as moved
    hosts: cloud_login
    when: &fast-enough
      value: workload.step_time_s
      baseline: cloud-workload.step_time_s
      within: ${{ vars.tolerance.block }}
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.depart
    with:
      record: ${{ steps.record-jobs.record }}
      as_owner: ${{ vars.as_owners }}
      script: ${{ item.script }}
    sudo: ${{ vars.sudo }}

  - id: seal-checkpoints
    title: No copy may touch the jobs' checkpoints from now on
    hosts: login
    when: *fast-enough
    for_each: ${{ vars.jobs }}
    uses: data.seal
    with:
      path: ${{ item.to }}
    sudo: ${{ vars.copy.as_owners }}

  - id: resume-jobs
    title: Resume each job from its checkpoint
    hosts: login
    when: *fast-enough
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: slurm.submit
    with:
      record: ${{ steps.depart.record }}
      job: ${{ item.name }}
      as_owner: ${{ vars.as_owners }}
      user: ${{ item.user }}
      mapping: ${{ item.mapping }}
      copied: ["${{ item }}", "${{ vars.datasets }}"]
      options: ${{ item.options }}
      arguments: ${{ item.arguments }}
      environment: ${{ item.environment }}
      workdir: ${{ item.workdir }}
      script: ${{ item.script }}
      resumes_from: ${{ steps.verify.saved_steps }}
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
      log: ${{ item.new_log }}
      pattern: ${{ item.log_pattern }}
      wait: ${{ item.start_wait }}
    sudo: ${{ vars.as_owners }}
    estimate: 10m

  - id: resumed
    title: Each job goes on from its checkpoint, with the loss that it had
    hosts: login
    when: *fast-enough
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: workload.resumed
    with:
      job_id: ${{ steps.resume-jobs.job_id }}
      log: ["${{ steps.resume-jobs.log }}", "${{ steps.resume-jobs.error_log }}"]
      task_logs: ${{ steps.resume-jobs.task_logs }}
      required: ${{ vars.require_logs }}
      trainer: ${{ item.trainer }}
      trainers: ${{ vars.trainers }}
      pattern: ${{ item.log_pattern }}
      resumes_from: ${{ steps.verify.saved_steps }}
      before: ${{ steps.cloud-progress.record }}
      warmup: ${{ item.warmup }}
      min_steps: ${{ item.min_steps }}
      loss_within: ${{ item.loss_within }}
      step_time_within: ${{ item.step_time_within }}
      transport: ${{ item.transport }}
      batches_per_step: ${{ item.batches_per_step }}
      batches_per_epoch: ${{ item.batches_per_epoch }}
      wait: ${{ item.start_wait }}
    sudo: ${{ vars.sudo }}

  - id: still-running
    title: Each job still runs, or has finished its work
    hosts: login
    when: *fast-enough
    for_each: ${{ vars.jobs }}
    uses: slurm.alive
    with:
      job_id: ${{ steps.resume-jobs.job_id }}
      may_have_ended: ${{ vars.acceptance.may_have_ended }}
    sudo: ${{ vars.sudo }}

  # A step rather than a criterion, so that nobody can give this word before the jobs run.
  - id: training-continues
    when: *fast-enough
    manual: Check that the resumed jobs' losses go on from where they stopped
    effect: read
    by: acceptance

gate:
  criteria:
    - id: step-time
      value: workload.step_time_s
      baseline: cloud-workload.step_time_s
      <<: &against-the-cloud
        warn_within: ${{ vars.tolerance.warn }}
        within: ${{ vars.tolerance.block }}
        hint: >-
          Three causes are usual. Fabric settings show as lower busbw, a slow rail or socket_channels. NUMA
          misalignment shows as gpus_without_nic; also check the job's CPU binding. Thermal throttling shows as
          throttled.
        see_also:
          - final-allreduce.busbw
          - rails.bandwidth
          - final-allreduce.socket_channels
          - gpudirect.gpus_without_nic
          - workload.throttled
    - id: bandwidth
      value: final-allreduce.busbw
      baseline: cloud-allreduce.busbw
      <<: *against-the-cloud
    - id: utilisation
      value: workload.gpu_utilisation
      baseline: cloud-workload.gpu_utilisation
      <<: *against-the-cloud
    - id: jobs-resumed
      value: resume-jobs.first_step
      at_least: 1
      hint: The jobs resume once step time is within tolerance.block. To accept a slower cluster, widen that.
    # The step has judged them. This only has it look again when the people have taken long.
    - id: jobs-seen-lately
      when: *fast-enough
      value: still-running.alive
      at_least: 0
      max_age: ${{ vars.acceptance.max_age }}
  approval: {by: acceptance}
