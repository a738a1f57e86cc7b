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
      allow_unproven: ${{ vars.fabric.allow_unproven }}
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
    hosts: ${{ vars.roce.hosts }}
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

  # Or a job of an early wave could land on a node that has not been proven. `commission` opens each wave's nodes.
  - id: close-new-nodes
    title: No job starts on a node before its wave
    hosts: login
    when: {value: vars.waves, matches: "."}
    uses: scheduler.close
    cluster: ${{ vars.clusters.colo }}
    with:
      nodes: gpu
      skip_unknown: true
      partitions: ${{ vars.slurm.partitions }}
      wait: ${{ vars.slurm.drain_wait }}
    sudo: ${{ vars.sudo }}

gate:
  criteria:
    - {id: known-type, value: fabric-type.stdout, matches: ^(infiniband|roce)$, waivable: false}
    - {id: one-master, when: *infiniband, value: subnet-manager.masters, equals: 1}
    - {id: all-cables, when: *infiniband, value: cabling.missing_links, equals: 0}
    - id: cable-plan
      when: {value: vars.fabric.allow_unproven, equals: true}
      attest: The cable plan, which was drawn from the fabric, has been checked against the design
      about: ${{ vars.fabric.plan }}
      by: installation
    - {id: clean-links, when: *infiniband, value: link-errors.bad_ports, equals: 0}
    - id: lossless-switches
      when: *roce
      attest: Every switch has PFC and ECN on the RoCE priority, and trusts DSCP
      by: network
