# The jobs run again. `migrate rollback phase3 --item JOB` takes one back to the cloud.
id: phase5
name: acceptance
title: Accept each job on the new cluster
owner: acceptance
requires: [platform, recovery]
waves: ${{ vars.waves }}
wave_defaults: ${{ vars.wave_defaults }}
steps:
  - id: judge
    title: Each job against its own record in the cloud
    for_each: ${{ steps.resume.done }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    steps:
      - id: resumed
        title: It goes on from its checkpoint, with the loss that it had
        hosts: login
        uses: workload.resumed
        cluster: ${{ vars.clusters.colo }}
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
        title: It still runs, or has finished its work
        hosts: login
        uses: scheduler.alive
        cluster: ${{ vars.clusters.colo }}
        with:
          job_id: ${{ steps.resume-jobs.job_id }}
          may_have_ended: ${{ vars.acceptance.may_have_ended }}
        sudo: ${{ vars.sudo }}

  - id: not-twice
    title: No job that has moved runs in the cloud too
    hosts: cloud_login
    uses: scheduler.vacated
    cluster: ${{ vars.clusters.cloud }}
    with: {only_moved: true, moved: "${{ all.depart.record }}"}
    sudo: ${{ vars.sudo }}

  - id: training-continues
    manual: Check that the resumed jobs' losses go on from where they stopped
    effect: read
    by: acceptance

gate:
  criteria:
    - {id: jobs-resumed, value: resume-jobs.first_step, at_least: 1}
    - id: job-step-time
      value: resumed.step_time_change
      at_most: ${{ vars.tolerance.warn }}
      severity: warn
      hint: To have this block, give the job a step_time_within.
    # The step has judged them. This only has it look again when the people have taken long.
    - id: jobs-seen-lately
      value: still-running.alive
      at_least: 0
      max_age: ${{ vars.acceptance.max_age }}
  approval: {by: acceptance}
