id: phase0
name: baseline
title: Record the cloud's baseline
owner: acceptance
requires: [hardware, facility, installation, platform, network, monitoring, recovery]
steps:
  - id: cloud-versions
    title: Record the drivers and kernel
    hosts: cloud
    when: {value: vars.baseline.survey, equals: true}
    uses: host.versions
    with:
      components: ${{ vars.versions.cloud_components }}
      manifest: ${{ vars.versions.cloud_manifest }}

  - id: cloud-topology
    title: Record how GPUs and adapters are wired
    hosts: cloud
    when: {value: vars.baseline.survey, equals: true}
    effect: read
    run: nvidia-smi topo -m
    parse: nvidia-smi-topo

  - id: cloud-allreduce
    title: All-reduce, on as many GPUs as both clusters have
    hosts: ${{ vars.baseline.host }}
    uses: nccl.bandwidth
    cluster: ${{ vars.clusters.cloud }}
    with:
      nodes: cloud
      as_planned: ${{ vars.nccl.as_planned }}
      gpus: ${{ vars.baseline.gpus }}
      peer_nodes: ["${{ vars.waves }}", gpu]
      peer_gpus_per_node: ${{ vars.nccl.ranks_per_node }}
      size: ${{ vars.nccl.size }}
      gpus_per_node: ${{ vars.baseline.gpus_per_node }}
      program: ${{ vars.nccl.program }}
      manifest: ${{ vars.nccl.cloud_manifest }}
      launcher_args: ${{ vars.nccl.cloud_options }}
      transport: ${{ vars.baseline.nccl_transport }}
      queue_wait: ${{ vars.nccl.queue_wait }}
      gid_index: ${{ vars.baseline.gid_index }}
      dscp: ${{ vars.baseline.dscp }}
      saved_log: ${{ vars.baseline.nccl_log }}
    env: ${{ vars.nccl.cloud_env }}
    estimate: 10m

  - id: cloud-workload
    title: The representative workload, on as many
    hosts: ${{ vars.baseline.host }}
    uses: workload.benchmark
    cluster: ${{ vars.clusters.cloud }}
    with:
      nodes: cloud
      gpus_per_node: ${{ vars.baseline.gpus_per_node }}
      node_count: ${{ vars.baseline.workload_nodes }}
      gpus: ${{ vars.baseline.gpus }}
      peer_nodes: ["${{ vars.waves }}", gpu]
      peer_gpus_per_node: ${{ vars.nccl.ranks_per_node }}
      peer_node_count: ${{ vars.workload.nodes }}
      script: ${{ vars.workload.cloud_script }}
      manifest: ${{ vars.workload.cloud_manifest }}
      options: ${{ vars.workload.cloud_options }}
      arguments: ${{ vars.workload.arguments }}
      model: ${{ vars.workload.model }}
      input: ${{ vars.workload.input }}
      warmup: ${{ vars.workload.warmup }}
      min_steps: ${{ vars.workload.min_steps }}
      pattern: ${{ vars.workload.pattern }}
      unit: ${{ vars.workload.unit }}
      sample_every: ${{ vars.workload.sample_every }}
      log: ${{ vars.baseline.workload_log }}
      gpu_samples: ${{ vars.baseline.gpu_samples }}
    timeout: ${{ vars.workload.timeout }}
    estimate: 30m

gate:
  criteria:
    - {id: bandwidth-recorded, value: cloud-allreduce.busbw, at_least: 1 GB/s}
    - id: step-time-recorded
      value: cloud-workload.steps
      at_least: ${{ vars.workload.min_steps }}
    - id: utilisation-recorded
      value: cloud-workload.gpu_utilisation
      at_least: 10%
      hint: An imported run needs baseline.gpu_samples. A job that leaves its GPUs idle is no baseline.
    - id: representative
      attest: The workload, its model and its input stand for production
      by: acceptance
