# The canary runs real jobs for a while. No other node is touched until this gate has passed.
id: soak
title: Let the canary work, and judge it
owner: platform
requires: [acceptance]
waves:
  - name: canary
    nodes: gpu:&${{ vars.roll.canary }}
steps:
  - id: soaked-health
    title: After the soak, every GPU is still healthy
    hosts: ${{ wave.nodes }}
    when:
      value: return.node
      min_age: ${{ vars.roll.soak }}
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: soaked-versions
    title: The versions are still those wanted
    hosts: ${{ wave.nodes }}
    uses: host.versions
    with:
      manifest: ${{ vars.versions }}
      adapters: ${{ vars.fabric.firmware_of }}

  - id: soaked-in-service
    title: Slurm still gives the canary jobs
    hosts: ${{ vars.slurm.host }}
    once: true
    for_each: {hosts: "${{ wave.nodes }}"}
    effect: read
    script: ../scripts/slurm-node.sh
    env: {ACTION: check, NODE: "${{ item }}"}
    parse: kv
    sudo: ${{ vars.sudo }}

gate:
  criteria:
    - id: canary-in-service
      value: soaked-in-service.node
      equals: in service
      hint: A canary that takes no jobs proves little. Find out who drained it, and why.
  approval: {by: acceptance}
