version: 1
name: release-two
inventory: inventory.ini
concurrent: true
vars:
  waves: [{name: pilot, nodes: n1}, {name: main, nodes: "n[2-3]"}]
people:
  ana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIL7qjDY6bwsKUiJSTnIwlMISilUzxe6QUQDrPrUVkCr9"}
owners:
  platform: {people: [ana]}
downtime: {from: down, to: up}
phases:
  - id: survey
    owner: platform
    steps:
      - {id: kernel, hosts: gpu, effect: read, run: echo 6.8}
      - id: find
        hosts: n1
        effect: read
        parse: json
        run: |
          echo '{"jobs": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"name": "d"}]}'
    gate: {criteria: [{id: one-kernel, value: kernel.stdout, same: true}]}
  - id: jobs
    owner: platform
    steps:
      - id: move
        for_each: ${{ steps.find.jobs }}
        parallel: 2
        on_failure: undo
        leave_behind: 25%
        steps:
          - {id: save, hosts: n1, env: &job {JOB: "${{ item.name }}"}, run: echo saved $JOB | tee -a trace, undo: echo went on $JOB >>trace}
          - {id: copy, hosts: n1, env: *job, run: test ! -e fail-$JOB, undo: "true"}
    gate: {criteria: [{id: copied, value: copy.exit_code, equals: 0}]}
  - id: cutover
    owner: platform
    waves: ${{ vars.waves }}
    steps:
      - {id: down, hosts: "${{ wave.nodes }}", run: echo down $MIGRATE_HOST >>trace, undo: echo back $MIGRATE_HOST >>trace}
      - {id: up, hosts: "${{ wave.nodes }}", run: echo up $MIGRATE_HOST >>trace, undo: "true"}
    gate: {approval: platform}
