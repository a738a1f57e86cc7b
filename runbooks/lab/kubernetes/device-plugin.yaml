# Simulated: its pods do nothing. kubelet.py itself says that each node has GPUs.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nvidia-device-plugin, namespace: kube-system}
spec:
  selector: {matchLabels: {name: nvidia-device-plugin}}
  template:
    metadata: {labels: {name: nvidia-device-plugin}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: plugin, image: simulated}]
