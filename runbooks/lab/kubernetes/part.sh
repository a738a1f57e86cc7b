# shellcheck shell=bash
# Two real Kubernetes control planes, `cloud` and `colo`, whose nodes are the GPU hosts. The kubelets are simulated.
# It needs root, and etcd, kubectl and the kube-* servers in the PATH. Each login host's account reaches its own
# cluster as the user ops, who has no rights until a role gives some.
#
# needs: openssl openssl
# needs: rsync rsync
# needs: curl curl
# needs: prometheus prometheus

# start_cluster NAME GROUP FIRST-PORT
start_cluster() {
  # shellcheck disable=SC2046 # one word for each host
  start_daemon "kubernetes-$1" - "$LAB/lab/kubernetes/cluster.sh" "$LAB/run/kubernetes/$1" "$3" $(hosts_in "$2")
}

# hand_out_credentials NAME LOGIN-HOST
hand_out_credentials() {
  local home=$LAB/hosts/$2/home
  mkdir "$home/.kube"
  cp -p "$LAB/run/kubernetes/$1/ops.conf" "$home/.kube/$1"
  give_to_ssh_user "$home/.kube" "$home/.kube/$1"
  set_host_env "$2" KUBECONFIG "$home/.kube/$1"
  ln -s "$(realpath "$(command -v kubectl)")" "$LAB/hosts/$2/bin/kubectl"
}

part_up() {
  local program
  is_site || die "the part kubernetes needs root, and the right to make namespaces"
  for program in etcd kubectl kube-apiserver kube-controller-manager kube-scheduler; do
    command -v "$program" >/dev/null || die "the part kubernetes needs $program in the PATH"
  done
  start_cluster cloud cloud $((LAB_PORT + 180))
  start_cluster colo gpu $((LAB_PORT + 380))
  require_log kubernetes-cloud '^ready$'
  require_log kubernetes-colo '^ready$'
  hand_out_credentials cloud cloudlogin
  hand_out_credentials colo login01
  mkdir -p "$LAB/storage/cloud/dataset"
  seq 20000 >"$LAB/storage/cloud/dataset/shard-0.txt"
  give_to_ssh_user "$LAB"/storage/{cloud,colo}
}
