# Name people from people.yaml; nothing starts until every layer has one. `provider` and `escalation` may be added to
# each. `migrate owners` shows the gaps.
platform:
  people: []
  title: OS, runtime, drivers and firmware
  scope: Choosing the versions, running the upgrade, and deciding about the nodes that fail
acceptance:
  people: []
  title: Workload acceptance
  scope: Judging the canary by its jobs, and letting the other nodes follow
