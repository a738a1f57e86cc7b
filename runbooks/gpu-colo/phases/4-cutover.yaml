# Four layers, each proven before the next: a failed step stops the phase there.
id: phase4
name: cutover
title: Cut over, layer by layer
owner: platform
requires: [network, hardware]
window: ${{ vars.window }}
steps:
  # 1. Management network
  - id: management
    title: Every node answers, keeps time and resolves names
    hosts: gpu
    min_hosts: ${{ vars.quarantine.min_nodes }}
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}
      peers: ${{ vars.management.peers }}
      services: ${{ vars.management.services }}

  # 2. Fabric
  - id: ports
    title: Every adapter is active at its designed rate
    hosts: gpu
    when: &infiniband {value: vars.fabric.type, equals: infiniband}
    uses: ib.ports
    with: &ports
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      rate: ${{ vars.fabric.rate }}
    sudo: ${{ vars.sudo }}

  - id: roce-ports
    title: Every adapter is active at its designed rate
    hosts: gpu
    when: &roce {value: vars.fabric.type, equals: roce}
    uses: ib.ports
    with: {<<: *ports, link_layer: Ethernet}
    sudo: ${{ vars.sudo }}

  - id: one-subnet
    title: Every rail sees the same master
    hosts: gpu
    when: *infiniband
    uses: ib.subnet_manager
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      interval: ${{ vars.fabric.manager_interval }}
    sudo: ${{ vars.sudo }}

  - id: node-cabling
    title: Every node's cables match the plan
    hosts: ${{ vars.fabric.hosts }}
    once: true
    when: *infiniband
    uses: ib.topology
    with:
      plan: ${{ vars.fabric.plan }}
      nodes: gpu
      rate: ${{ vars.fabric.rate }}
      allow_extra: ${{ vars.fabric.allow_extra }}
      device: ${{ vars.fabric.port }}
    sudo: ${{ vars.sudo }}

  - id: errors-at-rest
    title: No link counts errors at rest
    hosts: ${{ vars.fabric.hosts }}
    once: true
    when: *infiniband
    uses: ib.counters
    with:
      min_nodes: ${{ steps.node-cabling.nodes }}
      device: ${{ steps.node-cabling.device }}
      limits: ${{ vars.fabric.counter_limits }}
      interval: ${{ vars.fabric.counter_interval }}
    sudo: ${{ vars.sudo }}

  - id: loss-at-rest
    title: Note each adapter's count of lost packets
    hosts: gpu
    when: *roce
    uses: roce.counters
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      limits: ${{ vars.fabric.counter_limits }}

  - id: rails
    title: RDMA bandwidth on every rail
    hosts: gpu
    uses: rdma.bandwidth
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      duration: ${{ vars.rdma.duration }}
      at_least: ${{ vars.rdma.min_bandwidth }}
      queue_pairs: ${{ vars.rdma.queue_pairs }}
      pairing: ${{ vars.rdma.pairing }}
      port: ${{ vars.rdma.port }}
      gpus: ${{ vars.rdma.gpus }}
      dmabuf: ${{ vars.rdma.dmabuf }}
      fabric: ${{ vars.fabric.type }}
      gid_index: ${{ vars.roce.gid_index }}
      dscp: ${{ vars.roce.dscp }}
      mtu: ${{ vars.roce.mtu }}

  # 3. Storage
  - id: mounts
    title: The shared storage is mounted
    hosts: gpu
    uses: host.ready
    with:
      clock: none
      mounts: ${{ vars.storage.mounts }}
      read_only_mounts: ${{ vars.storage.read_only_mounts }}

  - id: storage
    title: The shared storage is fast enough
    hosts: gpu
    uses: storage.throughput
    with:
      directory: ${{ vars.storage.directory }}
      size: ${{ vars.storage.test_size }}
      jobs: ${{ vars.storage.test_jobs }}
      direct: ${{ vars.storage.direct }}
      read_at_least: ${{ vars.storage.read_at_least }}
      write_at_least: ${{ vars.storage.write_at_least }}
    batch: ${{ vars.storage.batch }}

  - id: checkpoint-readable
    title: The nodes read the verified checkpoint
    hosts: gpu
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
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

  # 4. Compute
  - id: versions
    title: Drivers and firmware agree
    hosts: gpu
    uses: host.versions
    with:
      manifest: ${{ vars.versions.manifest }}
      components: ${{ vars.versions.components }}
      launcher: ${{ vars.gpu.launcher }}

  - id: gpu-health
    title: Every GPU is healthy
    hosts: gpu
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: nvlink-domains
    title: Each rack is one NVLink domain
    hosts: gpu
    when: {value: vars.gpu.nvlink_domain, equals: rack}
    uses: gpu.nvlink_domains
    with:
      rack_variable: ${{ vars.rack_variable }}
      launcher: ${{ vars.gpu.launcher }}

  - id: diagnostics
    title: DCGM's diagnostics pass
    hosts: gpu
    uses: gpu.diagnostics
    with:
      level: ${{ vars.diagnostics.level }}
      gpus: ${{ vars.gpu.gpus }}
      may_skip: ${{ vars.diagnostics.may_skip }}
      launcher: ${{ vars.gpu.launcher }}
    timeout: ${{ vars.diagnostics.timeout }}
    estimate: 5m

  - id: gpudirect
    title: GPUDirect RDMA is possible, over full PCIe links to an adapter near each GPU
    hosts: gpu
    uses: gpu.direct
    with:
      adapters: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      max_distance: ${{ vars.gpudirect.max_distance }}
      pcie_generation: ${{ vars.gpudirect.pcie_generation }}
      skip: ${{ vars.gpudirect.skip }}
      launcher: ${{ vars.gpu.launcher }}
    sudo: ${{ vars.sudo }}

  - id: open-cluster
    title: Slurm takes jobs on every node
    hosts: login
    uses: slurm.ready
    with:
      nodes: gpu
      partitions: ${{ vars.slurm.partitions }}
      gpus: ${{ vars.gpu.gpus }}
    sudo: ${{ vars.sudo }}

  - id: job-memlock
    title: Jobs may lock the memory that RDMA needs
    hosts: login
    uses: nccl.memlock
    with:
      nodes: gpu
      launcher_args: ${{ vars.nccl.options }}
      queue_wait: ${{ vars.nccl.queue_wait }}
    env: ${{ vars.nccl.env }}

  - id: allreduce
    title: All-reduce across all nodes, over GPUDirect RDMA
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

  - id: errors-under-load
    title: No link counted errors under that load
    hosts: ${{ vars.fabric.hosts }}
    once: true
    when: *infiniband
    uses: ib.counters
    with:
      min_nodes: ${{ steps.node-cabling.nodes }}
      device: ${{ steps.node-cabling.device }}
      limits: ${{ vars.fabric.counter_limits }}
      since: ${{ steps.errors-at-rest.snapshot }}
    sudo: ${{ vars.sudo }}

  - id: loss-under-load
    title: No adapter lost packets under that load
    hosts: gpu
    when: *roce
    uses: roce.counters
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      limits: ${{ vars.fabric.counter_limits }}
      since: ${{ steps.loss-at-rest.snapshot }}

  - id: slow-nodes
    title: If the all-reduce was slow, find the nodes that slow it
    hosts: login
    uses: nccl.bisect
    with:
      nodes: gpu
      measured: ${{ steps.allreduce.busbw }}
      baseline: ${{ steps.cloud-allreduce.busbw }}
      at_least: ${{ vars.nccl.cluster_busbw }}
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

gate:
  criteria:
    - id: nccl-matches-cloud
      value: allreduce.busbw
      baseline: cloud-allreduce.busbw
      warn_within: ${{ vars.tolerance.warn }}
      within: ${{ vars.tolerance.block }}
      hint: >-
        The usual causes are fabric settings (a slow rail, routing, NCCL's variables), NUMA misalignment and thermal
        throttling. The step slow-nodes has searched for a slow node.
      see_also: [rails.bandwidth, allreduce.socket_channels, gpudirect.gpus_without_nic, gpu-health.throttled_gpus]
    - id: nccl-floor
      value: allreduce.busbw
      at_least: ${{ vars.nccl.cluster_busbw }}
      hint: This is the platform's floor, which holds even where the cloud was slower.
  approval: {by: platform}
