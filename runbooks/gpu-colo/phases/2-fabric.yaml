# The fabric is proven before any GPU node depends on it. `fabric.type` chooses the steps.
id: phase2
name: fabric
title: Bring up the compute fabric
owner: network
steps:
  - id: subnet-manager
    title: One master subnet manager routes every switch
    hosts: ${{ vars.fabric.hosts }}
    when: &infiniband {value: vars.fabric.type, equals: infiniband}
    uses: ib.subnet_manager
    with:
      switches: 1 # so every switch that answers must be routed; the next step names any that does not
      devices: ${{ vars.fabric.port }}
      standbys: ${{ vars.fabric.standbys }}
      interval: ${{ vars.fabric.manager_interval }}
    sudo: ${{ vars.sudo }}

  - id: cabling
    title: The cables match the plan
    hosts: ${{ vars.fabric.hosts }}
    once: true
    when: *infiniband
    uses: ib.topology
    with:
      plan: ${{ vars.fabric.plan }}
      nodes: ${{ vars.fabric.cabled }}
      rate: ${{ vars.fabric.rate }}
      allow_extra: ${{ vars.fabric.allow_extra }}
      device: ${{ vars.fabric.port }}
    sudo: ${{ vars.sudo }}

  - id: link-errors
    title: No link counts errors
    hosts: ${{ vars.fabric.hosts }}
    once: true
    when: *infiniband
    uses: ib.counters
    with:
      min_nodes: ${{ steps.cabling.nodes }}
      device: ${{ steps.cabling.device }}
      limits: ${{ vars.fabric.counter_limits }}
      interval: ${{ vars.fabric.counter_interval }}
    sudo: ${{ vars.sudo }}

  - id: roce-switches
    title: The switches are lossless
    hosts: ${{ vars.roce.switches }}
    when: {value: vars.roce.switches, matches: "."}
    uses: roce.lossless
    with:
      ports: ${{ vars.roce.switch_ports }}
      priority: ${{ vars.roce.priority }}
      dscp: ${{ vars.roce.dscp }}
      ecn: ${{ vars.roce.ecn }}
      mtu: ${{ vars.roce.mtu }}
    sudo: ${{ vars.sudo }}

  - id: roce-hosts
    title: PFC, ECN, trust mode, GID and MTU agree on every node
    hosts: gpu
    when: &roce {value: vars.fabric.type, equals: roce}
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

  # A misspelt type would skip every step above.
  - id: fabric-type
    title: The fabric is of a known type
    hosts: local
    effect: read
    env:
      TYPE: ${{ vars.fabric.type }}
    run: printf '%s\n' "$TYPE"

  # Here, because it takes hours, and production still runs.
  - id: burn-in
    title: All nodes bear full load at once
    hosts: gpu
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

  # The bulk of the data crosses now, days before the window. Phase 3 copies only what has changed since.
  - id: seed-datasets
    title: Copy the datasets, and compare them byte for byte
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

  - id: seed-checkpoints
    title: Copy the checkpoints so far
    hosts: cloud_login
    when: {value: vars.copy.early, equals: true}
    for_each: ${{ vars.jobs }}
    item_defaults: ${{ vars.job_defaults }}
    uses: data.copy
    with: {<<: *copy, pass: bulk}
    sudo: ${{ vars.copy.as_owners }}
    timeout: ${{ vars.copy.timeout }}

gate:
  criteria:
    - {id: known-type, value: fabric-type.stdout, matches: ^(infiniband|roce)$, waivable: false}
    - {id: one-master, when: *infiniband, value: subnet-manager.masters, equals: 1}
    - {id: all-cables, when: *infiniband, value: cabling.missing_links, equals: 0}
    - {id: clean-links, when: *infiniband, value: link-errors.bad_ports, equals: 0}
    - id: lossless-switches
      when: *roce
      attest: Every switch has PFC and ECN on the RoCE priority, and trusts DSCP
      by: network
