version: 1
name: format-one
inventory: inventory.ini
vars: {server: nfs1}
people:
  ana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP2LqCav0tQtYKEYgWjhGxvlgof6oKwOEpnWXXHmWPU5"}
owners:
  platform: {people: [ana]}
phases:
  - id: phase1
    owner: platform
    window: {start: 2026-01-01T00:00Z}
    steps:
      - {id: probe, hosts: gpu, effect: read, parse: kv, run: 'echo speed=${MIGRATE_HOST#n}00; echo driver=1.10'}
      - id: mount
        hosts: gpu
        for_each: [data, home]
        env: {SOURCE: "${{ vars.server }}:${{ item }}", RACK: "${{ host.rack }}"}
        run: echo "$SOURCE"; [ "$MIGRATE_HOST" != n3 ]
        undo: "true"
      - {id: some, hosts: gpu, when: {value: host.rack, equals: r1}, script: some.sh}
      - {id: cable, manual: Plug in the uplink}
    gate:
      criteria:
        - {id: fast, value: probe.speed, at_least: 200}
        - {id: one-driver, value: probe.driver, same: true}
        - {id: circuits, attest: Circuits are live}
      approval: {by: platform}
  - id: phase2
    owner: platform
    steps:
      - {id: switch, hosts: gpu, run: echo switched, undo: echo back}
      - {id: again, hosts: gpu, effect: read, run: echo 300}
    gate:
      criteria:
        - {id: no-slower, value: again.stdout, baseline: probe.speed, within: 6%, better: higher}
      approval: {by: platform}
