# The same workload in the cloud and in colocation: migrate cost cost.yaml
# Every price here is made up. Put in your own quotes, and write `unknown` for those that you lack.
# Any figure may be a range, {low, expected, high}. Recurring prices are for one month.
version: 1
currency: USD
months: 36
overlap_months: 2 # in which both sites are paid for
gpus: 32
utilisation: {low: 60%, expected: 75%, high: 90%} # the share of GPU-hours that do useful work

cloud:
  one_time: {}
  recurring:
    compute:
      owner: acceptance
      per_gpu_hour: {low: 4.5, expected: 5, high: 5.5}
      commitment: {per_month: 50_000, months: 6} # still to run
    storage: {owner: network, quantity: 200, price: 60} # TB
    staff: {owner: platform, quantity: 0.25, price: 16_000} # people
  exit: {}

colocation:
  one_time:
    servers:
      owner: hardware
      quantity: 4
      price: {low: 260_000, expected: 280_000, high: 310_000}
      depreciation: {months: 48, salvage: 20_000}
    fabric-and-storage:
      owner: network
      price: 180_000
      depreciation: {months: 60, salvage: 0}
    installation: {owner: installation, price: 30_000}
    migration-work: {owner: platform, quantity: {low: 300, expected: 400, high: 700}, price: 120} # hours
  recurring:
    racks: {owner: facility, quantity: 2, price: 2_500}
    power: {owner: facility, idle_kw: 12, busy_kw: 44, pue: 1.4, per_kwh: {low: 0.10, expected: 0.12, high: 0.16}}
    circuits: {owner: network, quantity: 2, price: 1_500}
    support: {owner: hardware, price: 4_000}
    staff: {owner: platform, quantity: 1, price: 16_000} # people
    recovery-work: {owner: recovery, quantity: {low: 8, expected: 16, high: 40}, price: 120} # hours
  exit:
    egress:
      owner: network
      quantity: 200 # TB
      tiers:
        - {up_to: 10, price: 90}
        - {up_to: 50, price: 85}
        - {up_to: 150, price: 70}
        - {price: 50}
    decommissioning: {owner: installation, price: 10_000}
