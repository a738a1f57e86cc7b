# This site's values. They are examples until you replace them. defaults.yaml explains these and all the others.
name: gpu-patch

# Each month, edit `patch` and `versions`, then: migrate repeat 2027-02 --reason 'monthly patching'
patch:
  # Runs as root on a node that is drained and empty. It must ask nothing, and must not reboot.
  command: |
    /opt/site/install-gpu-driver 580.105.08
    /opt/site/flash-adapters 28.43.1014

# What a node must run afterwards. Also: vbios, cuda, ofed, kernel.
versions:
  driver: 580.105.08
  firmware: 28.43.1014

roll:
  canary: gpu01
  soak: 24h
  batch: [2, 10%]
  max_failures: 2

fabric:
  link_layer: InfiniBand # or Ethernet, for RoCE
  devices: [mlx5_0, mlx5_1, mlx5_2, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_7] # the compute adapters, one for each rail

storage:
  mounts: [/data]
