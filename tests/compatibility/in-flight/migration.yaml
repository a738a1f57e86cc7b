version: 1
name: in-flight
inventory: inventory.ini
people: {ana: {}}
owners: {platform: [ana]}
phases:
  - id: phase1
    owner: platform
    steps:
      - id: change
        hosts: n1
        run: echo x >>count; echo before; echo $$ >pid; until [ -e go ] || [ ! -e count ]; do sleep 0.1; done; echo after
    gate: {criteria: [{id: whole, value: change.stdout, equals: "before\nafter"}]}
