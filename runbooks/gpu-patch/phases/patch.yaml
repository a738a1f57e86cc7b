# Each node goes through these steps by itself. One that fails stops where it is, so it stays drained, and its reason in
# Slurm says how far it came. No step has an undo: a retry then goes on from the failed step, and not from the patch.
id: patch
title: Upgrade the nodes
owner: platform
requires: [acceptance]
window: ${{ vars.window }}
waves:
  - name: canary
    nodes: gpu:&${{ vars.roll.canary }}
    batch: [1]
    max_failures: 0
  - name: fleet
    nodes: gpu:!${{ vars.roll.canary }}
    batch: ${{ vars.roll.batch }}
    max_failures: ${{ vars.roll.max_failures }}
after_wave: soak
steps:
  - id: upgrade
    title: Drain, patch, reboot, prove and return each node
    for_each: {hosts: "${{ wave.nodes }}"}
    batch: ${{ wave.batch }}
    parallel: ${{ vars.roll.at_a_time }}
    max_failures: ${{ wave.max_failures }}
    steps:
      - id: drain
        title: The node takes no new job, and its jobs have ended
        <<: &in-slurm
          hosts: ${{ vars.slurm.host }}
          once: true
          effect: idempotent
          script: ../scripts/slurm-node.sh
          sudo: ${{ vars.sudo }}
          timeout: ${{ vars.slurm.drain_wait }}
        env: {ACTION: drain, NODE: "${{ item }}", STAGE: its patch has not finished}

      - id: install
        title: Run the site's patch
        hosts: ${{ item }}
        script: ../scripts/when-drained.sh
        env:
          COMMAND: ${{ vars.patch.command }}
        sudo: ${{ vars.sudo }}
        timeout: ${{ vars.patch.timeout }}
        estimate: 15m

      - id: note-patched
        title: Say in Slurm that the node is patched
        <<: *in-slurm
        env: {ACTION: drain, NODE: "${{ item }}", STAGE: "patched, but not back from its reboot"}

      - id: reboot
        title: The node comes back from a reboot
        hosts: ${{ item }}
        script: ../scripts/when-drained.sh
        env:
          COMMAND: ${{ vars.patch.reboot }}
        reboot: true
        sudo: ${{ vars.sudo }}
        timeout: ${{ vars.patch.reboot_timeout }}
        estimate: 10m

      - id: note-rebooted
        title: Say in Slurm that the node is back
        <<: *in-slurm
        env: {ACTION: drain, NODE: "${{ item }}", STAGE: "patched and rebooted, but has not passed its checks"}

      - id: ready
        title: The node keeps time, and has its mounts and services
        hosts: ${{ item }}
        uses: host.ready
        with:
          clock: ${{ vars.management.clock }}
          resolve: ${{ vars.management.resolve }}
          peers: ${{ vars.management.peers }}
          services: ${{ vars.management.services }}
          mounts: ${{ vars.storage.mounts }}
          read_only_mounts: ${{ vars.storage.read_only_mounts }}
        retry: ${{ vars.settle }}

      - id: versions
        title: The driver and the firmware are those wanted
        <<: &versions
          hosts: ${{ item }}
          uses: host.versions
          with:
            manifest: ${{ vars.versions }}
            adapters: ${{ vars.fabric.firmware_of }}
        retry: ${{ vars.settle }}

      - id: ports
        title: Every adapter is active at its designed rate
        hosts: ${{ item }}
        uses: ib.ports
        with:
          devices: ${{ vars.fabric.devices }}
          devices_variable: ${{ vars.fabric.devices_variable }}
          link_layer: ${{ vars.fabric.link_layer }}
          rate: ${{ vars.fabric.rate }}
          mtu: ${{ vars.fabric.mtu }}
        sudo: ${{ vars.sudo }}
        retry: ${{ vars.settle }}

      - id: gpu-health
        title: Every GPU is healthy
        hosts: ${{ item }}
        uses: gpu.health
        with: ${{ vars.gpu }}
        sudo: ${{ vars.sudo }}
        retry: ${{ vars.settle }}

      - id: diagnostics
        title: DCGM's diagnostics pass
        hosts: ${{ item }}
        effect: idempotent # as a read, `migrate check` would load the GPUs of nodes that run jobs
        uses: gpu.diagnostics
        with:
          level: ${{ vars.diagnostics.level }}
          gpus: ${{ vars.gpu.gpus }}
          may_skip: ${{ vars.diagnostics.may_skip }}
        timeout: ${{ vars.diagnostics.timeout }}
        estimate: 5m

      # A node that failed a check may have got new parts since, with their own firmware.
      - id: final-versions
        title: The versions are still those wanted
        <<: *versions

      - id: return
        title: The node takes jobs again, unless somebody else keeps it drained
        <<: *in-slurm
        env: {ACTION: return, NODE: "${{ item }}"}
        parse: kv
        timeout: ${{ vars.slurm.return_wait }}

gate:
  criteria:
    - id: back-in-service
      value: return.node
      equals: in service
      severity: warn
      hint: >-
        A proven node that somebody else had drained is theirs to resume; after a quarantine, `migrate reinstate` it.
        If no canary is left, quarantine the one that failed, and name another in roll.canary.
