#!/bin/bash
# site.sh FOLDER: after `slurm/site.sh configure FOLDER`, has that migration use the lab's Kubernetes clusters, and gives
# the user ops the rights that it asks for. Its `jobs`, `mapping` and each cluster's `claims` are still to be written.
set -euo pipefail
source=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
lab=$(realpath "$source/../..")
folder=${1:?usage: site.sh FOLDER}

for side in cloud colo; do
  export KUBECONFIG=$lab/run/kubernetes/$side/admin.conf KUBECACHEDIR=$lab/run/kubernetes/$side/cache
  kubectl apply --filename "$folder/kubernetes/rights.yaml" >/dev/null
  kubectl create clusterrolebinding migrate --clusterrole=migrate --user=ops --dry-run=client --output=yaml |
    kubectl apply --filename - >/dev/null
done
for manifest in allreduce.yaml benchmark.yaml; do
  sed "s|@LAB@|$lab|g" "$source/$manifest" >"$folder/kubernetes/$manifest"
done
sed -Ei -e 's|^  (cloud_)?script: .*|  \1manifest: kubernetes/benchmark.yaml|' -e '/^  arguments: /d' \
  -e 's|^nccl: \{|&cloud_manifest: kubernetes/allreduce.yaml, manifest: kubernetes/allreduce.yaml, |' "$folder/site.yaml"
cat >>"$folder/site.yaml" <<'TEXT'

scheduler: kubernetes
clusters:
  cloud: {context: cloud}
  colo: {context: colo}
TEXT
