# The layers that the cloud ran for you, and that are now yours. Name people from people.yaml; nothing starts until
# every layer has one. `provider` and `escalation` may be added to each. `migrate owners` shows the gaps.
hardware:
  people: []
  title: Hardware incidents and support
  scope: Diagnosing failed parts, spares, returns and the support contracts
  returns: Support contract with response times, and the list of spares on site
  receiver: platform
  cloud_owner: The cloud provider
facility:
  people: []
  title: Facility services and access
  scope: Power, cooling, floor space, cross-connect orders, site access and remote hands
  returns: Power and cooling commissioning record, and the access list
  receiver: installation
  cloud_owner: The cloud provider
installation:
  people: []
  title: Physical installation
  scope: Racking, cabling and labelling to the plan
  returns: Completion record, with the cable plan as built
  receiver: network
  cloud_owner: The cloud provider
platform:
  people: []
  title: OS, runtime, drivers and firmware
  scope: Node images, the scheduler, GPU and adapter drivers, firmware and patching
  returns: Version manifest and patching schedule
  receiver: acceptance
  cloud_owner: Shared with the cloud provider
network:
  people: []
  title: Network, storage and data movement
  scope: Carrier circuits, management network, compute fabric, shared storage and the copy
  returns: Circuit and fabric test results, and the copy's manifests
  receiver: platform
  cloud_owner: The cloud provider
monitoring:
  people: []
  title: Monitoring
  scope: Exporters, alert rules and who is paged
  returns: A test alert that reached the person on call
  receiver: hardware
  cloud_owner: Shared with the cloud provider
recovery:
  people: []
  title: Application and data recovery
  scope: Checkpoints, backups, restoring them, and the way back to the cloud
  returns: Record of a restore test
  receiver: acceptance
  cloud_owner: Your team, on the provider's storage
acceptance:
  people: []
  title: Workload acceptance
  scope: Choosing the representative workload, and accepting or refusing the new cluster
  returns: Signed acceptance against the baseline
  receiver: platform
  cloud_owner: Your team
