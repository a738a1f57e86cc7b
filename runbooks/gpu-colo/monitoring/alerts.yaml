# Prometheus rules for dcgm-exporter (with dcgm-counters*.csv) and node_exporter's infiniband collector.
# The limits are starting points. After editing, run: promtool test rules alerts-test.yaml
groups:
  - name: gpu
    rules:
      - alert: GpuUncorrectableEcc
        expr: DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0
        labels: {severity: critical}
        annotations: {summary: "Drain {{ $labels.instance }} and reset GPU {{ $labels.gpu }}"}

      - alert: GpuCorrectedEccRising
        expr: >-
          increase(DCGM_FI_DEV_ECC_SBE_VOL_TOTAL[1h]) > 100 and
          increase(DCGM_FI_DEV_ECC_SBE_VOL_TOTAL[1h]) > 2 * increase(DCGM_FI_DEV_ECC_SBE_VOL_TOTAL[1h] offset 1h)
        labels: {severity: warning}
        annotations: {summary: "Corrected errors on {{ $labels.instance }} GPU {{ $labels.gpu }} doubled in an hour"}

      - alert: GpuRowRemapFailed
        expr: DCGM_FI_DEV_ROW_REMAP_FAILURE > 0
        labels: {severity: critical}
        annotations: {summary: "Replace GPU {{ $labels.gpu }} of {{ $labels.instance }}"}

      # The gauge holds the latest code and stays there, so only a code that is new counts. The codes that are left
      # out are those of which gpu.health only warns, and those of the next rule.
      - alert: GpuXid
        expr: >-
          (DCGM_FI_DEV_XID_ERRORS > 0 != 13 != 14 != 31 != 37 != 38 != 43 != 44 != 45 != 63 != 66 != 67 != 92
          != 93 != 94 != 106 != 107 != 108 != 121 != 137 != 141 != 152 != 153 != 157 != 160 != 161)
          unless (DCGM_FI_DEV_XID_ERRORS >= 144 <= 150)
          unless (DCGM_FI_DEV_XID_ERRORS == DCGM_FI_DEV_XID_ERRORS offset 30m)
        labels: {severity: critical}
        annotations: {summary: "Xid {{ $value }} on {{ $labels.instance }} GPU {{ $labels.gpu }}"}

      # Xid 45 is common, but follows a fatal code and then hides it. Only the kernel log says whether 144 to 150 were fatal.
      - alert: GpuXidUnclear
        expr: >-
          (DCGM_FI_DEV_XID_ERRORS == 45 or DCGM_FI_DEV_XID_ERRORS >= 144 <= 150)
          unless (DCGM_FI_DEV_XID_ERRORS == DCGM_FI_DEV_XID_ERRORS offset 30m)
        labels: {severity: warning}
        annotations: {summary: "Read the kernel log of {{ $labels.instance }} about Xid {{ $value }}"}

      - alert: GpuHot
        expr: DCGM_FI_DEV_GPU_TEMP > 85 or DCGM_FI_DEV_MEMORY_TEMP > 92
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Check the cooling of {{ $labels.instance }}"}

      # Any lasting growth counts, so the rule does not depend on the counter's unit.
      - alert: GpuThermalThrottling
        expr: increase(DCGM_FI_DEV_THERMAL_VIOLATION[3m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Heat slows {{ $labels.instance }}, and so every job that uses it"}

      - alert: GpuOverPowerLimit
        expr: DCGM_FI_DEV_POWER_USAGE > 1.05 * DCGM_FI_DEV_ENFORCED_POWER_LIMIT
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} draws more than its limit"}

      # A BMC's cap shows only in the enforced limit.
      - alert: GpuPowerLimitLowered
        expr: >-
          DCGM_FI_DEV_ENFORCED_POWER_LIMIT <
          on (modelName) group_left max by (modelName) (DCGM_FI_DEV_ENFORCED_POWER_LIMIT)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is capped below its peers"}

      # Each generation of GPU fills other fields: ERROR_DL on Hopper, COUNT on Blackwell, and the rest before them.
      - alert: NvlinkErrors
        expr: >-
          increase(DCGM_FI_DEV_NVLINK_ERROR_DL_RECOVERY[15m]) > 0 or
          increase(DCGM_FI_DEV_NVLINK_ERROR_DL_REPLAY[15m]) > 10 or
          increase(DCGM_FI_DEV_NVLINK_ERROR_DL_CRC[15m]) > 100 or
          increase(DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS[15m]) > 0 or
          increase(DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS[15m]) > 0 or
          increase(DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL[15m]) > 0 or
          increase(DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL[15m]) > 10 or
          increase(DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL[15m]) > 100
        labels: {severity: warning}
        annotations: {summary: "Run dcgmi diag on {{ $labels.instance }}"}

      - alert: GpuMetricsLost
        expr: count by (instance) (DCGM_FI_DEV_GPU_TEMP) < count by (instance) (last_over_time(DCGM_FI_DEV_GPU_TEMP[1d]))
          or (count by (instance) (last_over_time(DCGM_FI_DEV_GPU_TEMP[1d])) unless on (instance) DCGM_FI_DEV_GPU_TEMP)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A GPU or the exporter of {{ $labels.instance }} has gone silent"}

  - name: infiniband
    rules:
      - alert: InfinibandLinkErrors
        expr: >-
          increase(node_infiniband_symbol_error_total[15m]) > 0 or
          increase(node_infiniband_link_error_recovery_total[15m]) > 0 or
          increase(node_infiniband_port_errors_received_total[15m]) > 100
        labels: {severity: warning}
        annotations: {summary: "Reseat or replace the cable of {{ $labels.instance }} {{ $labels.device }}"}

      - alert: InfinibandLinkFlapped
        expr: increase(node_infiniband_link_downed_total[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The link of {{ $labels.instance }} {{ $labels.device }} went down"}

      # State 4 is Active. Ports that were never in use do not count.
      - alert: InfinibandPortDown
        expr: node_infiniband_state_id != 4 and max_over_time(node_infiniband_state_id[7d]) == 4
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} {{ $labels.device }} is no longer active"}
