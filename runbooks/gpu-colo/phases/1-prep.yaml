id: phase1
name: prep
title: Prepare the site
owner: facility
requires: [installation, network, hardware]
steps:
  - id: rack-power
    title: Each rack's load fits its circuits and its cooling
    hosts: local
    uses: facility.power
    with:
      nodes: gpu
      rack_variable: ${{ vars.rack_variable }}
      racks: ${{ vars.facility.racks }}
      derate: ${{ vars.facility.derate }}
      redundant: ${{ vars.facility.redundant }}

  - id: management-access
    title: The login host answers, and keeps time
    hosts: login
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}

  - id: circuit
    title: Throughput from the cloud to the colocation
    hosts: cloud_login
    when: {value: vars.circuit.test, equals: true}
    uses: net.throughput
    with:
      server: login
      listen: ${{ vars.circuit.listen }}
      port: ${{ vars.circuit.port }}
      streams: ${{ vars.circuit.streams }}
      duration: ${{ vars.circuit.duration }}

gate:
  criteria:
    - id: racks-fit
      value: rack-power.headroom
      at_least: ${{ vars.facility.headroom }}
    - id: circuit-speed
      when: {value: vars.circuit.test, equals: true}
      value: circuit.bits_per_s
      at_least: ${{ vars.circuit.at_least }}
      hint: The copy crosses this circuit, so its speed sets the downtime.
    - id: cross-connects
      attest: The cross-connects are installed, and the carrier circuits are live
      by: network
      lead_time: 4 weeks
    - id: power-and-cooling
      attest: Both power feeds and the cooling are commissioned for the racks' full load
      by: facility
    - id: floor-and-cable-plan
      attest: The floor plan, floor loading, rack layouts and cable plan are signed off
      by: installation
    - id: out-of-band-access
      attest: Every BMC, switch and PDU can be reached when the main network is down
      by: network
    - id: support
      attest: The support contracts are in force, and spares are on site
      by: hardware
  approval: {by: facility}
