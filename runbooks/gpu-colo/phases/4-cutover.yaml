# `commission` has proven four layers. The jobs are stopped now, so each is only confirmed, in seconds.
id: phase4
name: cutover
title: Cut over, layer by layer
owner: platform
requires: [network, hardware]
waves: ${{ vars.waves }}
wave_defaults: ${{ vars.wave_defaults }}
window: ${{ wave.window }}
steps:
  # 1. Management network
  - id: management-layer
    title: Every node answers, keeps time and resolves names
    hosts: ${{ wave.nodes }}
    min_hosts: ${{ vars.quarantine.min_nodes }}
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}
      peers: ${{ vars.management.peers }}
      services: ${{ vars.management.services }}

  # 2. Fabric
  - id: fabric-layer
    title: Every adapter is active at its designed rate
    hosts: ${{ wave.nodes }}
    when: {value: vars.fabric.type, equals: infiniband}
    uses: ib.ports
    with: &ports
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      rate: ${{ vars.fabric.rate }}
    sudo: ${{ vars.sudo }}

  - id: roce-layer
    title: Every adapter is active at its designed rate
    hosts: ${{ wave.nodes }}
    when: {value: vars.fabric.type, equals: roce}
    uses: ib.ports
    with: {<<: *ports, link_layer: Ethernet}
    sudo: ${{ vars.sudo }}

  # 3. Storage
  - id: storage-layer
    title: The shared storage is mounted
    hosts: ${{ wave.nodes }}
    uses: host.ready
    with:
      clock: none
      mounts: ${{ vars.storage.mounts }}
      read_only_mounts: ${{ vars.storage.read_only_mounts }}

  # 4. Compute
  - id: compute-layer
    title: Every GPU is healthy
    hosts: ${{ wave.nodes }}
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: scheduler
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

  - id: resume
    title: Start each job. One that fails goes back to training in the cloud
    for_each: ${{ steps.move.done }}
    item_entries: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    parallel: ${{ vars.cutover.parallel }}
    on_failure: undo_earlier
    leave_behind: ${{ vars.cutover.leave_behind }}
    steps:
      # People may have taken hours since phase 3 read it.
      - id: checkpoint-readable
        title: The nodes read the verified checkpoint
        hosts: ${{ wave.nodes }}
        when: {value: vars.cutover.unattended, equals: false}
        uses: checkpoint.verify
        with:
          path: ${{ item.to }}/${{ item.pattern }}
          digest: ${{ steps.verify.digest }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
          require: ${{ item.require }}
          keys: ${{ item.keys }}
          ranks: ${{ item.ranks }}
          filesystems: ${{ item.filesystems }}
          scratch: ${{ item.scratch }}
        sudo: ${{ vars.as_owners }}
        timeout: 6h

      - id: depart
        title: It is still held in the cloud, and is marked there as moved
        hosts: cloud_login
        uses: scheduler.depart
        cluster: ${{ vars.clusters.cloud }}
        with:
          record: ${{ steps.record-jobs.record }}
          as_owner: ${{ vars.as_owners }}
          script: ${{ item.script }}
        sudo: ${{ vars.sudo }}

      - id: seal-checkpoints
        title: No copy may touch its checkpoints from now on
        hosts: login
        uses: data.seal
        with:
          path: ${{ item.to }}
        sudo: ${{ vars.copy.as_owners }}

      - id: resume-jobs
        title: Resume it from its checkpoint
        hosts: login
        uses: scheduler.submit
        cluster: ${{ vars.clusters.colo }}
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
          patch: ${{ item.patch }}
          script: ${{ item.script }}
          resumes_from: ${{ steps.verify.saved_steps }}
          trainer: ${{ item.trainer }}
          trainers: ${{ vars.trainers }}
          log: ${{ item.new_log }}
          pattern: ${{ item.log_pattern }}
          wait: ${{ item.start_wait }}
        sudo: ${{ vars.as_owners }}
        estimate: 10m

      - id: way-back
        title: A rollback does not delete it unless it can come back
        hosts: cloud_login
        when: {value: vars.scheduler, equals: kubernetes}
        uses: kubernetes.way_back
        cluster: ${{ vars.clusters.cloud }}
        with:
          record: ${{ steps.depart.record }}

gate:
  criteria:
    - {id: jobs-started, value: resume-jobs.first_step, at_least: 1}
  approval:
    by: platform
    unless: {value: vars.cutover.unattended, equals: true}
