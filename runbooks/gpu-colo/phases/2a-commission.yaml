# Every slow proof, while production still runs. This is the go or no-go for a wave's nodes.
id: commission
title: Prove the new nodes
owner: platform
requires: [network, hardware, acceptance]
after: [phase2]
auto: true
rehearse: false # it takes hours, and stops nothing
locks: [whole-fabric]
waves: ${{ vars.waves }}
wave_defaults: ${{ vars.wave_defaults }}
wave_needs: nodes
steps:
  - id: nodes-free
    title: No job runs on these nodes
    hosts: login
    uses: scheduler.idle
    cluster: ${{ vars.clusters.colo }}
    with:
      nodes: ${{ wave.nodes }}
    sudo: ${{ vars.sudo }}

  - id: management
    title: Every node answers, keeps time and resolves names
    hosts: ${{ wave.nodes }}
    min_hosts: ${{ vars.quarantine.min_nodes }}
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}
      peers: ${{ vars.management.peers }}
      services: ${{ vars.management.services }}

  - id: ports
    title: Every adapter is active at its designed rate
    hosts: ${{ wave.nodes }}
    when: &infiniband {value: vars.fabric.type, equals: infiniband}
    uses: ib.ports
    with: &ports
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      rate: ${{ vars.fabric.rate }}
    sudo: ${{ vars.sudo }}

  - id: roce-ports
    title: Every adapter is active at its designed rate
    hosts: ${{ wave.nodes }}
    when: &roce {value: vars.fabric.type, equals: roce}
    uses: ib.ports
    with: {<<: *ports, link_layer: Ethernet}
    sudo: ${{ vars.sudo }}

  - id: lossless
    title: PFC, ECN, trust mode, GID and MTU agree on every node
    hosts: ${{ wave.nodes }}
    when: *roce
    uses: roce.lossless
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      priority: ${{ vars.roce.priority }}
      dscp: ${{ vars.roce.dscp }}
      ecn: ${{ vars.roce.ecn }}
      gid_index: ${{ vars.roce.gid_index }}
      mtu: ${{ vars.roce.mtu }}
    sudo: ${{ vars.sudo }}

  - id: one-subnet
    title: Every rail sees the same master
    hosts: ${{ wave.nodes }}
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
      nodes: ${{ wave.nodes }}
      rate: ${{ vars.fabric.rate }}
      allow_extra: ${{ vars.fabric.allow_extra }}
      allow_unproven: ${{ vars.fabric.allow_unproven }}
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
    hosts: ${{ wave.nodes }}
    when: *roce
    uses: roce.counters
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      limits: ${{ vars.fabric.counter_limits }}

  - id: rails
    title: RDMA bandwidth on every rail
    hosts: ${{ wave.nodes }}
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

  - id: mounts
    title: The shared storage is mounted
    hosts: ${{ wave.nodes }}
    uses: host.ready
    with:
      clock: none
      mounts: ${{ vars.storage.mounts }}
      read_only_mounts: ${{ vars.storage.read_only_mounts }}

  - id: storage
    title: The shared storage is fast enough
    hosts: ${{ wave.nodes }}
    uses: storage.throughput
    with:
      directory: ${{ vars.storage.directory }}
      size: ${{ vars.storage.test_size }}
      jobs: ${{ vars.storage.test_jobs }}
      direct: ${{ vars.storage.direct }}
      read_at_least: ${{ vars.storage.read_at_least }}
      write_at_least: ${{ vars.storage.write_at_least }}
    batch: ${{ vars.storage.batch }}

  - id: versions
    title: Drivers and firmware agree
    hosts: ${{ wave.nodes }}
    uses: host.versions
    with:
      manifest: ${{ vars.versions.manifest }}
      components: ${{ vars.versions.components }}
      launcher: ${{ vars.gpu.launcher }}

  - id: gpu-health
    title: Every GPU is healthy
    hosts: ${{ wave.nodes }}
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: nvlink-domains
    title: Each rack is one NVLink domain
    hosts: ${{ wave.nodes }}
    when: {value: vars.gpu.nvlink_domain, equals: rack}
    uses: gpu.nvlink_domains
    with:
      rack_variable: ${{ vars.rack_variable }}
      launcher: ${{ vars.gpu.launcher }}

  - id: diagnostics
    title: DCGM's diagnostics pass
    hosts: ${{ wave.nodes }}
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
    hosts: ${{ wave.nodes }}
    uses: gpu.direct
    with:
      adapters: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      max_distance: ${{ vars.gpudirect.max_distance }}
      pcie_generation: ${{ vars.gpudirect.pcie_generation }}
      skip: ${{ vars.gpudirect.skip }}
      launcher: ${{ vars.gpu.launcher }}
    sudo: ${{ vars.sudo }}

  - id: burn-in
    title: All nodes bear full load at once
    hosts: ${{ wave.nodes }}
    min_hosts: ${{ vars.quarantine.min_nodes }}
    when: {value: vars.burn_in.duration, matches: "."}
    uses: gpu.burn_in
    with:
      gpus: ${{ vars.gpu.gpus }}
      rack_variable: ${{ vars.rack_variable }}
      duration: ${{ vars.burn_in.duration }}
      tool: ${{ vars.burn_in.tool }}
      program: ${{ vars.burn_in.program }}
      arguments: ${{ vars.burn_in.arguments }}
      sample_every: ${{ vars.burn_in.sample_every }}
      max_throttled: ${{ vars.burn_in.max_throttled }}
      max_temperature: ${{ vars.burn_in.max_temperature }}
      hot_by: ${{ vars.burn_in.hot_by }}
      tolerance: ${{ vars.burn_in.tolerance }}
      max_link_errors: ${{ vars.burn_in.max_link_errors }}
      warn_xids: ${{ vars.burn_in.warn_xids }}
      skip: ${{ vars.burn_in.skip }}
    env: ${{ vars.burn_in.env }}
    sudo: ${{ vars.sudo }}
    timeout: 30d # it ends itself
    estimate: ${{ vars.burn_in.duration }}

  - id: open-cluster
    title: Every node takes jobs
    hosts: login
    uses: scheduler.ready
    cluster: ${{ vars.clusters.colo }}
    with:
      nodes: ${{ wave.nodes }}
      partitions: ${{ vars.slurm.partitions }}
      gpus: ${{ vars.gpu.gpus }}
      device_plugin: ${{ vars.kubernetes.device_plugin }}
    sudo: ${{ vars.sudo }}

  - id: job-memlock
    title: Jobs may lock the memory that RDMA needs
    hosts: login
    when: {value: vars.scheduler, equals: slurm} # a pod may have IPC_LOCK in place of the limit
    uses: nccl.memlock
    with:
      nodes: ${{ wave.nodes }}
      launcher_args: ${{ vars.nccl.options }}
      queue_wait: ${{ vars.nccl.queue_wait }}
    env: ${{ vars.nccl.env }}

  - id: full-allreduce
    title: All-reduce across all these nodes, over GPUDirect RDMA
    hosts: login
    uses: nccl.bandwidth
    cluster: ${{ vars.clusters.colo }}
    with: &allreduce
      nodes: ${{ wave.nodes }}
      size: ${{ vars.nccl.size }}
      gpus_per_node: ${{ vars.nccl.ranks_per_node }}
      program: ${{ vars.nccl.program }}
      manifest: ${{ vars.nccl.manifest }}
      launcher_args: ${{ vars.nccl.options }}
      transport: ${{ vars.nccl.transport }}
      queue_wait: ${{ vars.nccl.queue_wait }}
      fabric: ${{ vars.fabric.type }}
      gid_index: ${{ vars.roce.gid_index }}
      dscp: ${{ vars.roce.dscp }}
    env: ${{ vars.nccl.env }}
    estimate: 10m

  - id: allreduce
    title: The same, on as many GPUs as the baseline had
    hosts: login
    uses: nccl.bandwidth
    cluster: ${{ vars.clusters.colo }}
    with:
      <<: *allreduce
      gpus: ${{ steps.cloud-allreduce.ranks }}
      as_planned: ${{ vars.nccl.as_planned }}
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
    hosts: ${{ wave.nodes }}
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
    cluster: ${{ vars.clusters.colo }}
    with:
      <<: *allreduce
      measured: ${{ steps.allreduce.busbw }}
      baseline: ${{ steps.cloud-allreduce.busbw }}
    env: ${{ vars.nccl.env }}

  - id: slow-nodes-at-full-size
    title: The same, if all the nodes together were below the floor
    hosts: login
    uses: nccl.bisect
    cluster: ${{ vars.clusters.colo }}
    with:
      <<: *allreduce
      measured: ${{ steps.full-allreduce.busbw }}
      at_least: ${{ vars.nccl.cluster_busbw }}
    env: ${{ vars.nccl.env }}

  - id: workload
    title: The representative workload, on as many GPUs as the baseline had
    hosts: login
    uses: workload.benchmark
    cluster: ${{ vars.clusters.colo }}
    with:
      nodes: ${{ wave.nodes }}
      node_count: ${{ vars.workload.nodes }}
      gpus: ${{ steps.cloud-workload.gpus }}
      script: ${{ vars.workload.script }}
      manifest: ${{ vars.workload.manifest }}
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

gate:
  criteria:
    - id: nccl-matches-cloud
      value: allreduce.busbw
      baseline: cloud-allreduce.busbw
      speedup: ${{ vars.speedup.nccl }}
      <<: &against-the-cloud
        warn_within: ${{ vars.tolerance.warn }}
        within: ${{ vars.tolerance.block }}
        hint: >-
          Three causes are usual. Fabric settings show as lower busbw, a slow rail or socket_channels. NUMA
          misalignment shows as gpus_without_nic; also check the job's CPU binding. Thermal throttling shows as
          throttled. Where quarantine has left too few nodes to compare, lower baseline.gpus.
        see_also:
          - allreduce.busbw
          - rails.bandwidth
          - allreduce.socket_channels
          - gpudirect.gpus_without_nic
          - workload.throttled
    - id: nccl-floor
      value: full-allreduce.busbw
      at_least: ${{ vars.nccl.cluster_busbw }}
      hint: This is the platform's floor, which holds at full size, and even where the cloud was slower.
    - id: step-time
      value: workload.step_time_s
      baseline: cloud-workload.step_time_s
      speedup: ${{ vars.speedup.workload }}
      <<: *against-the-cloud
    - id: utilisation
      value: workload.gpu_utilisation
      baseline: cloud-workload.gpu_utilisation
      <<: *against-the-cloud
