#!/bin/bash
# cluster.sh FOLDER FIRST-PORT NODE...: a real Kubernetes control plane on four loopback ports, until it is ended.
# Its nodes are simulated by kubelet.py. FOLDER's name is the context's. It prints `ready` once pods can run.
# admin.conf may do anything, and ops.conf only what a role grants the user ops.
set -euo pipefail
source=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
folder=$(realpath -m "$1") port=$2
shift 2
name=${folder##*/}
mkdir -p "$folder"
cd "$folder"
trap 'jobs -p | xargs -r kill -s KILL' EXIT

admin() { kubectl --kubeconfig admin.conf --cache-dir cache "$@"; }

await() {
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < 240)) || { echo "gave up waiting for: $*; see $folder" >&2 && exit 1; }
    sleep 0.4
  done
}

# add_user NAME GROUP
add_user() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$1,$1,$2" >>tokens.csv
  cat >"$1.conf" <<TEXT
apiVersion: v1
kind: Config
clusters: [{name: $name, cluster: {server: "https://127.0.0.1:$port", certificate-authority: $folder/server.crt}}]
users: [{name: $name, user: {token: "$token"}}]
contexts: [{name: $name, context: {cluster: $name, user: $name}}]
TEXT
  chmod 600 "$1.conf"
}

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 7 -subj "/CN=$name" \
  -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt 2>/dev/null
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
install -m 600 /dev/null tokens.csv
add_user admin system:masters
add_user ops operators
echo "current-context: $name" >>admin.conf

clients=http://127.0.0.1:$((port + 1)) peers=http://127.0.0.1:$((port + 2))
etcd --data-dir etcd --listen-client-urls "$clients" --advertise-client-urls "$clients" --listen-peer-urls "$peers" \
  --initial-advertise-peer-urls "$peers" --initial-cluster "default=$peers" &>etcd.log &
# The reconciler refuses an API server on loopback.
kube-apiserver --etcd-servers "$clients" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
  --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC \
  --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv \
  --service-account-issuer lab --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --kubelet-preferred-address-types InternalIP &>apiserver.log &
await admin get --raw /readyz
kube-controller-manager --kubeconfig admin.conf --secure-port 0 --leader-elect=false --root-ca-file server.crt \
  --flex-volume-plugin-dir "$folder/flex" &>controllers.log &
kube-scheduler --kubeconfig admin.conf --secure-port 0 --leader-elect=false &>scheduler.log &
/usr/bin/python3 -B "$source/kubelet.py" "$folder" "$port" $((port + 3)) "$@" &>kubelet.log &
await admin get serviceaccount default --namespace kube-system
admin create --filename "$source/device-plugin.yaml" >/dev/null
await admin wait daemonset/nvidia-device-plugin --namespace kube-system --for "jsonpath={.status.numberReady}=$#" --timeout 5s
echo ready
wait
