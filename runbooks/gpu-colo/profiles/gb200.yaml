# GB200 NVL72: trays of two Grace CPUs (Arm), four GPUs and four NDR adapters, and one NVLink domain in each rack.
# Edit it to match your hardware. List four `fabric.devices` in site.yaml, and give `baseline.gpus_per_node` if the
# cloud's nodes have eight GPUs.
# The sources are listed under "Profiles" in docs/steps/gpu.md. None of these values was measured by this project.

gpu:  # read by gpu.health
  gpus: 4
  model: GB200
  nvlinks: 18  # as the B200
  nvlink_speed: 50 GB/s  # as the B200
  pcie_generation: 5  # nvidia-smi
  min_power_limit: 1200 W  # nvidia-smi
  max_temperature: 85 C  # nvidia-smi puts the GPU's own limit at 87
  max_memory_temperature: 95 C  # a starting point: the A100 value
  fabric_manager: false  # it runs on the rack's NVLink switches
  nvlink_domain: rack
  imex: true

fabric:
  rate: 400 Gb/s  # a starting point: the B200 value

rdma:
  min_bandwidth: 360 Gb/s  # 90% of the rate

nccl:  # all_reduce_perf's bus bandwidth
  cluster_busbw: 150 GB/s  # a starting point: Azure AI infrastructure's floor for GB300 across racks; in one rack, 600
