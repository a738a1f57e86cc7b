# In each test gpu01 goes wrong and gpu02 does not. Each alert must be quiet before, and then fire for gpu01 alone.
rule_files: [alerts.yaml]
tests:
  - name: GpuUncorrectableEcc
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{instance="gpu01",gpu="0"}', values: 0 0 1}
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{instance="gpu02",gpu="0"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: GpuUncorrectableEcc, eval_time: 1m}
      - alertname: GpuUncorrectableEcc
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Drain gpu01 and reset GPU 0"}

  - name: GpuCorrectedEccRising
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ECC_SBE_VOL_TOTAL{instance="gpu01",gpu="0"}', values: 0+1x120 130+10x60}
      - {series: 'DCGM_FI_DEV_ECC_SBE_VOL_TOTAL{instance="gpu02",gpu="0"}', values: 0+3x180}
    alert_rule_test:
      - {alertname: GpuCorrectedEccRising, eval_time: 2h}
      - alertname: GpuCorrectedEccRising
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Corrected errors on gpu01 GPU 0 doubled in an hour"}

  - name: GpuRowRemapFailed
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{instance="gpu01",gpu="0"}', values: 0 0 1}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{instance="gpu02",gpu="0"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: GpuRowRemapFailed, eval_time: 1m}
      - alertname: GpuRowRemapFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Replace GPU 0 of gpu01"}

  - name: GpuXid
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_XID_ERRORS{instance="gpu01",gpu="0"}', values: 0+0x4 79+0x60}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{instance="gpu02",gpu="0"}', values: 0+0x4 31+0x60}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 4m}
      - alertname: GpuXid
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Xid 79 on gpu01 GPU 0"}
      - {alertname: GpuXid, eval_time: 40m}

  - name: GpuXidUnclear
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_XID_ERRORS{instance="gpu01",gpu="0"}', values: 0+0x4 45+0x60}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{instance="gpu02",gpu="0"}', values: 0+0x4 145+0x60}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{instance="gpu03",gpu="0"}', values: 0+0x4 63+0x60}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 5m}
      - alertname: GpuXidUnclear
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Read the kernel log of gpu01 about Xid 45"}
          - exp_labels: {severity: warning, instance: gpu02, gpu: "0"}
            exp_annotations: {summary: "Read the kernel log of gpu02 about Xid 145"}
      - {alertname: GpuXidUnclear, eval_time: 40m}

  - name: GpuHot
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu01",gpu="0"}', values: 70 88+0x10}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu02",gpu="0"}', values: 70 88 88 70+0x10}
    alert_rule_test:
      - {alertname: GpuHot, eval_time: 5m}
      - alertname: GpuHot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Check the cooling of gpu01"}

  - name: GpuHot
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_MEMORY_TEMP{instance="gpu01",gpu="0"}', values: 70 95+0x10}
      - {series: 'DCGM_FI_DEV_MEMORY_TEMP{instance="gpu02",gpu="0"}', values: 88+0x10}
    alert_rule_test:
      - {alertname: GpuHot, eval_time: 5m}
      - alertname: GpuHot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Check the cooling of gpu01"}

  - name: GpuThermalThrottling
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_THERMAL_VIOLATION{instance="gpu01",gpu="0"}', values: 0+5000x20}
      - {series: 'DCGM_FI_DEV_THERMAL_VIOLATION{instance="gpu02",gpu="0"}', values: 0 5000+0x20}
    alert_rule_test:
      - {alertname: GpuThermalThrottling, eval_time: 5m}
      - alertname: GpuThermalThrottling
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Heat slows gpu01, and so every job that uses it"}

  - name: GpuOverPowerLimit
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_POWER_USAGE{instance="gpu01",gpu="0"}', values: 760+0x10}
      - {series: 'DCGM_FI_DEV_ENFORCED_POWER_LIMIT{instance="gpu01",gpu="0"}', values: 700+0x10}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{instance="gpu02",gpu="0"}', values: 705+0x10}
      - {series: 'DCGM_FI_DEV_ENFORCED_POWER_LIMIT{instance="gpu02",gpu="0"}', values: 700+0x10}
    alert_rule_test:
      - {alertname: GpuOverPowerLimit, eval_time: 4m}
      - alertname: GpuOverPowerLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "GPU 0 of gpu01 draws more than its limit"}

  - name: GpuPowerLimitLowered
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ENFORCED_POWER_LIMIT{instance="gpu01",gpu="0",modelName="H100"}', values: 700 500+0x10}
      - {series: 'DCGM_FI_DEV_ENFORCED_POWER_LIMIT{instance="gpu02",gpu="0",modelName="H100"}', values: 700+0x10}
    alert_rule_test:
      - {alertname: GpuPowerLimitLowered, eval_time: 5m}
      - alertname: GpuPowerLimitLowered
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0", modelName: H100}
            exp_annotations: {summary: "GPU 0 of gpu01 is capped below its peers"}

  - name: NvlinkErrors
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL{instance="gpu01",gpu="0"}', values: 0+0x15 1}
      - {series: 'DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL{instance="gpu02",gpu="0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: NvlinkErrors, eval_time: 15m}
      - alertname: NvlinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}

  - name: NvlinkErrors
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL{instance="gpu01",gpu="0"}', values: 0+0x15 20}
      - {series: 'DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL{instance="gpu02",gpu="0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: NvlinkErrors, eval_time: 15m}
      - alertname: NvlinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}

  - name: NvlinkErrors
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL{instance="gpu01",gpu="0"}', values: 0+0x15 200}
      - {series: 'DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL{instance="gpu02",gpu="0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: NvlinkErrors, eval_time: 15m}
      - alertname: NvlinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}

  - name: NvlinkErrors
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_NVLINK_ERROR_DL_RECOVERY{instance="gpu01",gpu="0"}'
        values: 0+0x15 1
      - series: 'DCGM_FI_DEV_NVLINK_ERROR_DL_REPLAY{instance="gpu01",gpu="1"}'
        values: 0+0x15 20
      - series: 'DCGM_FI_DEV_NVLINK_ERROR_DL_CRC{instance="gpu01",gpu="2"}'
        values: 0+0x15 200
      - series: 'DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS{instance="gpu01",gpu="3"}'
        values: 0+0x15 1
      - series: 'DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS{instance="gpu01",gpu="4"}'
        values: 0+0x15 1
    alert_rule_test:
      - {alertname: NvlinkErrors, eval_time: 15m}
      - alertname: NvlinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, gpu: "0"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}
          - exp_labels: {severity: warning, instance: gpu01, gpu: "1"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}
          - exp_labels: {severity: warning, instance: gpu01, gpu: "2"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}
          - exp_labels: {severity: warning, instance: gpu01, gpu: "3"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}
          - exp_labels: {severity: warning, instance: gpu01, gpu: "4"}
            exp_annotations: {summary: "Run dcgmi diag on gpu01"}

  - name: GpuMetricsLost
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu01",gpu="0"}', values: 60 60 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu02",gpu="0"}', values: 60+0x10}
    alert_rule_test:
      - {alertname: GpuMetricsLost, eval_time: 6m}
      - alertname: GpuMetricsLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01}
            exp_annotations: {summary: "A GPU or the exporter of gpu01 has gone silent"}

  - name: GpuMetricsLost
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu01",gpu="0"}', values: 60 60 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{instance="gpu01",gpu="1"}', values: 60+0x10}
    alert_rule_test:
      - {alertname: GpuMetricsLost, eval_time: 6m}
      - alertname: GpuMetricsLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01}
            exp_annotations: {summary: "A GPU or the exporter of gpu01 has gone silent"}

  - name: InfinibandLinkErrors
    interval: 1m
    input_series:
      - {series: 'node_infiniband_symbol_error_total{instance="gpu01",device="mlx5_0"}', values: 0+0x15 3}
      - {series: 'node_infiniband_symbol_error_total{instance="gpu02",device="mlx5_0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: InfinibandLinkErrors, eval_time: 15m}
      - alertname: InfinibandLinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, device: mlx5_0}
            exp_annotations: {summary: "Reseat or replace the cable of gpu01 mlx5_0"}

  - name: InfinibandLinkErrors
    interval: 1m
    input_series:
      - {series: 'node_infiniband_link_error_recovery_total{instance="gpu01",device="mlx5_0"}', values: 0+0x15 1}
      - {series: 'node_infiniband_link_error_recovery_total{instance="gpu02",device="mlx5_0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: InfinibandLinkErrors, eval_time: 15m}
      - alertname: InfinibandLinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, device: mlx5_0}
            exp_annotations: {summary: "Reseat or replace the cable of gpu01 mlx5_0"}

  - name: InfinibandLinkErrors
    interval: 1m
    input_series:
      - {series: 'node_infiniband_port_errors_received_total{instance="gpu01",device="mlx5_0"}', values: 0+0x15 200}
      - {series: 'node_infiniband_port_errors_received_total{instance="gpu02",device="mlx5_0"}', values: 900+0x16}
    alert_rule_test:
      - {alertname: InfinibandLinkErrors, eval_time: 15m}
      - alertname: InfinibandLinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gpu01, device: mlx5_0}
            exp_annotations: {summary: "Reseat or replace the cable of gpu01 mlx5_0"}

  - name: InfinibandLinkFlapped
    interval: 1m
    input_series:
      - {series: 'node_infiniband_link_downed_total{instance="gpu01",device="mlx5_0"}', values: 2 2 3}
      - {series: 'node_infiniband_link_downed_total{instance="gpu02",device="mlx5_0"}', values: 2 2 2}
    alert_rule_test:
      - {alertname: InfinibandLinkFlapped, eval_time: 1m}
      - alertname: InfinibandLinkFlapped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, device: mlx5_0}
            exp_annotations: {summary: "The link of gpu01 mlx5_0 went down"}

  - name: InfinibandPortDown
    interval: 1m
    input_series:
      - {series: 'node_infiniband_state_id{instance="gpu01",device="mlx5_0"}', values: 4 1+0x5}
      - {series: 'node_infiniband_state_id{instance="gpu02",device="mlx5_0"}', values: 1+0x6}
    alert_rule_test:
      - {alertname: InfinibandPortDown, eval_time: 2m}
      - alertname: InfinibandPortDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu01, device: mlx5_0}
            exp_annotations: {summary: "gpu01 mlx5_0 is no longer active"}
