# After go-live, `migrate check phase6` runs this phase's read steps again and reports drift. None disturbs a job.
# The `accepted-` steps cover what a reboot can undo: ACS, modules, PCIe training, PFC, mounts and services.
id: phase6
name: handover
title: Hand over, and release the cloud
owner: platform
requires: [monitoring, recovery, hardware, network, acceptance]
steps:
  # Not before now, because they would have taken nodes from the measurements and from the running jobs.
  - id: find-queued
    title: Record the queued jobs that move
    hosts: cloud_login
    when: &queued {value: vars.queued.move, equals: true}
    effect: idempotent # so that `check` does not look for them again
    uses: scheduler.describe
    cluster: ${{ vars.clusters.cloud }}
    with:
      state: queued
      skip_moved: true
      job: ${{ vars.queued.name }}
      job_id: ${{ vars.queued.id }}
      user: ${{ vars.queued.owner }}
      account: ${{ vars.queued.account }}
      partition: ${{ vars.queued.partition }}
      namespace: ${{ vars.queued.namespace }}
      kind: ${{ vars.queued.kind }}
    sudo: ${{ vars.sudo }}

  - id: queued-identity
    title: The colocation has all that they need
    hosts: login
    when: *queued
    effect: idempotent
    uses: scheduler.admit
    cluster: ${{ vars.clusters.colo }}
    with:
      record: ${{ steps.find-queued.record }}
      nodes: gpu
      ignore: ${{ vars.queued.ignore }}
      entries: ${{ vars.jobs }}
      options: ${{ vars.queued.options }}
      environment: ${{ vars.queued.environment }}
      patch: ${{ vars.queued.patch }}
      mapping: ${{ vars.mapping }}
      copied: ["${{ vars.jobs }}", "${{ vars.datasets }}"]
    sudo: ${{ vars.sudo }}

  - id: hold-queued
    title: Keep them from starting in the cloud
    hosts: cloud_login
    when: *queued
    uses: scheduler.hold
    cluster: ${{ vars.clusters.cloud }}
    with:
      job_id: ${{ steps.find-queued.job_ids }}
      repeat_completed: ${{ vars.queued.repeat_completed }}
    sudo: ${{ vars.sudo }}

  - id: queued-depart
    title: The queued jobs are still held in the cloud, and are marked there as moved
    hosts: cloud_login
    when: *queued
    uses: scheduler.depart
    cluster: ${{ vars.clusters.cloud }}
    with:
      record: ${{ steps.find-queued.record }}
    sudo: ${{ vars.sudo }}

  - id: submit-queued
    title: Submit the jobs that were queued in the cloud
    hosts: login
    when: *queued
    uses: scheduler.submit
    cluster: ${{ vars.clusters.colo }}
    with:
      record: ${{ steps.queued-depart.record }}
      options: ${{ vars.queued.options }}
      environment: ${{ vars.queued.environment }}
      patch: ${{ vars.queued.patch }}
      mapping: ${{ vars.mapping }}
      copied: ["${{ vars.jobs }}", "${{ vars.datasets }}"]
    sudo: ${{ vars.sudo }}

  - id: alert-rules
    title: Prometheus has loaded monitoring/alerts.yaml
    hosts: login
    uses: http.check
    with:
      <<: &prometheus
        token_file: ${{ vars.monitoring.token_file }}
        user: ${{ vars.monitoring.user }}
        password_file: ${{ vars.monitoring.password_file }}
        headers: ${{ vars.monitoring.headers }}
        ca_file: ${{ vars.monitoring.ca_file }}
        cert_file: ${{ vars.monitoring.cert_file }}
        key_file: ${{ vars.monitoring.key_file }}
      url: ${{ vars.monitoring.url }}/api/v1/rules
      matches: [GpuUncorrectableEcc, GpuXid, GpuHot, GpuThermalThrottling, NvlinkErrors, InfinibandLinkErrors]

  # dcgm-exporter leaves the ECC counters out until monitoring/dcgm-counters.csv is in use.
  - id: gpu-metrics
    title: Every node reports its GPUs
    hosts: login
    uses: prometheus.query
    with:
      <<: *prometheus
      url: ${{ vars.monitoring.url }}
      query: count by (${{ vars.monitoring.label }}) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL)
      nodes: gpu
      label: ${{ vars.monitoring.label }}
    expect:
      - &all-gpus-report
        id: all-gpus-report
        value: gpu-metrics.value
        equals: ${{ vars.gpu.gpus }}

  - id: alerts
    title: No critical alert is firing
    hosts: login
    uses: prometheus.query
    with:
      <<: *prometheus
      url: ${{ vars.monitoring.url }}
      query: ALERTS{alertstate="firing",severity="critical"}
      allow_empty: true
    expect:
      - &quiet {id: quiet, value: alerts.series, equals: 0, see_also: [alerts.value]}

  - id: accepted-health
    title: Every GPU is healthy
    hosts: gpu
    uses: gpu.health
    with: ${{ vars.gpu }}
    sudo: ${{ vars.sudo }}

  - id: accepted-versions
    title: Drivers and firmware agree
    hosts: gpu
    uses: host.versions
    with:
      manifest: ${{ vars.versions.manifest }}
      components: ${{ vars.versions.components }}
      launcher: ${{ vars.gpu.launcher }}

  - id: accepted-ports
    title: Every adapter is active at its designed rate
    hosts: gpu
    when: &infiniband {value: vars.fabric.type, equals: infiniband}
    uses: ib.ports
    with: &ports
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      rate: ${{ vars.fabric.rate }}
    sudo: ${{ vars.sudo }}

  - id: accepted-subnet
    title: Every rail sees the same master
    hosts: gpu
    when: *infiniband
    uses: ib.subnet_manager
    with:
      devices: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      interval: ${{ vars.fabric.manager_interval }}
    sudo: ${{ vars.sudo }}

  - id: accepted-roce-ports
    title: Every adapter is active at its designed rate
    hosts: gpu
    when: &roce {value: vars.fabric.type, equals: roce}
    uses: ib.ports
    with: {<<: *ports, link_layer: Ethernet}
    sudo: ${{ vars.sudo }}

  - id: accepted-lossless
    title: PFC, ECN, trust mode, GID and MTU agree on every node
    hosts: gpu
    when: *roce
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

  - id: accepted-gpudirect
    title: GPUDirect RDMA is still possible
    hosts: gpu
    uses: gpu.direct
    with:
      adapters: ${{ vars.fabric.devices }}
      devices_variable: ${{ vars.fabric.devices_variable }}
      max_distance: ${{ vars.gpudirect.max_distance }}
      pcie_generation: ${{ vars.gpudirect.pcie_generation }}
      skip: ${{ vars.gpudirect.skip }}
      launcher: ${{ vars.gpu.launcher }}
    sudo: ${{ vars.sudo }}

  - id: accepted-nvlink-domains
    title: Each rack is one NVLink domain
    hosts: gpu
    when: {value: vars.gpu.nvlink_domain, equals: rack}
    uses: gpu.nvlink_domains
    with:
      rack_variable: ${{ vars.rack_variable }}
      launcher: ${{ vars.gpu.launcher }}

  - id: accepted-hosts
    title: Every node keeps time, runs its services and has its storage
    hosts: gpu
    uses: host.ready
    with:
      clock: ${{ vars.management.clock }}
      resolve: ${{ vars.management.resolve }}
      services: ${{ vars.management.services }}
      mounts: ${{ vars.storage.mounts }}
      read_only_mounts: ${{ vars.storage.read_only_mounts }}

  - id: on-call
    manual: Send a test alert, and confirm that it reached the person on call
    by: monitoring

  - id: patching
    manual: Agree who patches the OS, drivers and firmware, and when
    by: platform

  - id: restore-test
    manual: Restore a checkpoint and a dataset from the colocation's own backups
    by: recovery

  - id: deploy-services
    title: Bring each service's Deployment up in the colocation
    hosts: login
    when: {value: item.deployment, matches: .}
    for_each: ${{ vars.services }}
    allow_empty: true
    item_defaults: ${{ vars.service_defaults }}
    uses: kubernetes.deploy
    with:
      context: ${{ vars.clusters.colo.context }}
      kubeconfig: ${{ vars.clusters.colo.kubeconfig }}
      kubectl: ${{ vars.clusters.colo.kubectl }}
      from:
        context: ${{ vars.clusters.cloud.context }}
        kubeconfig: ${{ vars.clusters.cloud.kubeconfig }}
        kubectl: ${{ vars.clusters.cloud.kubectl }}
      from_host: cloud_login
      deployment: ${{ item.deployment }}
      mapping: ${{ item.mapping }}
      environment: ${{ item.environment }}
      replicas: ${{ item.replicas }}
      wait: ${{ item.start_wait }}

  - id: shift-services
    title: Move each service's requests in stages
    hosts: login
    when: &services {value: vars.services, matches: .}
    for_each: ${{ vars.services }}
    item_defaults: ${{ vars.service_defaults }}
    uses: traffic.shift
    with:
      <<:
        - *prometheus
        - &router
          backend: ${{ item.backend }}
          balancers: ${{ item.balancers }}
          sockets: ${{ item.sockets }}
          route: ${{ item.route }}
          context: ${{ item.context }}
          kubeconfig: ${{ item.kubeconfig }}
          kubectl: ${{ vars.clusters.colo.kubectl }}
          get_command: ${{ item.get_command }}
          old: ${{ item.old }}
          new: ${{ item.new }}
      url: ${{ vars.monitoring.url }}
      set_command: ${{ item.set_command }}
      apply_wait: ${{ item.apply_wait }}
      stages: ${{ item.stages }}
      soak: ${{ item.soak }}
      check_every: ${{ item.check_every }}
      min_requests: ${{ item.min_requests }}
      errors_within: ${{ item.errors_within }}
      max_errors: ${{ item.max_errors }}
      latency_within: ${{ item.latency_within }}
      latency_slack: ${{ item.latency_slack }}
      requests: ${{ item.requests }}
      errors: ${{ item.errors }}
      latency: ${{ item.latency }}
      old_label: ${{ item.old_label }}
      new_label: ${{ item.new_label }}
    sudo: ${{ vars.services_sudo }}

  - &services-routed
    id: services-routed
    title: Each service's requests go to the colocation, and will after a reload
    hosts: login
    when: *services
    for_each: ${{ vars.services }}
    item_defaults: ${{ vars.service_defaults }}
    uses: traffic.check
    with:
      <<: *router
      lasting: ${{ item.lasting }}
    sudo: ${{ vars.services_sudo }}

  - id: route-traffic
    title: Route production traffic to the colocation
    hosts: login
    when: {value: vars.handover.route_traffic, matches: "(?s)."}
    env:
      COMMAND: ${{ vars.handover.route_traffic }}
      BACK: ${{ vars.handover.route_traffic_back }}
    run: sh -ec "$COMMAND"
    undo: sh -ec "${BACK:?handover.route_traffic_back is empty, so route the traffic back by hand}"

  - id: route-traffic-by-hand
    when: {value: vars.handover.route_traffic, equals: ""}
    manual: Route production traffic and job submission to the colocation
    by: network

  - id: go-live
    title: Note when the soak begins
    hosts: local
    effect: idempotent # as a read it could be measured again, which would restart the soak
    run: date -u +%Y-%m-%dT%H:%M:%SZ

  - id: soak
    title: After the soak, still no critical alert is firing
    hosts: login
    when:
      value: go-live.stdout
      min_age: ${{ vars.handover.soak }}
    uses: prometheus.query
    with:
      <<: *prometheus
      url: ${{ vars.monitoring.url }}
      query: ALERTS{alertstate="firing",severity="critical"}
      allow_empty: true
    expect:
      - {id: still-quiet, value: soak.series, equals: 0}

  # These steps guard the release: once that is approved, each run measures them again until it has begun.
  # As reads they could be measured after it too, when the cloud is gone.
  - <<: *services-routed
    id: services-still-routed
    effect: idempotent

  - id: jobs-alive
    title: Each moved job still runs, or has finished its work
    hosts: login
    effect: idempotent
    uses: scheduler.alive
    cluster: ${{ vars.clusters.colo }}
    with:
      job_id: ${{ all.resume-jobs.job_id }}
      queued_ids: ${{ all.resume-jobs.queued_ids }}
      may_have_ended: ${{ vars.handover.may_have_ended }}
    sudo: ${{ vars.sudo }}

  - id: queued-alive
    title: No job that moved while it was queued has failed
    hosts: login
    when: *queued
    effect: idempotent
    uses: scheduler.alive
    cluster: ${{ vars.clusters.colo }}
    with:
      queued_ids: ${{ steps.submit-queued.queued_ids }}
      may_have_ended: ${{ vars.handover.may_have_ended }}
    sudo: ${{ vars.sudo }}

  - id: cloud-vacated
    title: No job is left in the cloud
    hosts: cloud_login
    effect: idempotent
    uses: scheduler.vacated
    cluster: ${{ vars.clusters.cloud }}
    with:
      partitions: ${{ vars.slurm.cloud_partitions }}
      abandon: ${{ vars.handover.abandon }}
      moved: ["${{ all.depart.record }}", "${{ all.queued-depart.record }}"]
    sudo: ${{ vars.sudo }}

  - id: release-cloud
    title: Release the cloud's nodes and storage
    hosts: cloud_login
    when: {value: vars.handover.release_cloud, matches: "(?s)."}
    env:
      COMMAND: ${{ vars.handover.release_cloud }}
    run: sh -ec "$COMMAND"
    irreversible: true

  - id: release-cloud-by-hand
    when: {value: vars.handover.release_cloud, equals: ""}
    manual: >-
      Run this phase once more, which looks for jobs again. Then release the cloud's nodes and storage. There is no
      way back after this
    by: platform
    irreversible: true

gate:
  criteria:
    - *all-gpus-report
    - *quiet
    - {id: not-throttled, value: accepted-health.throttled_gpus, equals: 0}
    # The steps have judged these. As criteria they become the accepted values, from which `check` reports drift.
    - {id: driver, value: accepted-versions.driver, matches: "."}
    - {id: firmware, value: accepted-versions.firmware, matches: "."}
    - {id: kernel, value: accepted-versions.kernel, matches: "."}
    - {id: power-limit, value: accepted-health.power_limit, at_least: 1 W}
  approval: {by: platform}
