#!/bin/bash
# Makes a lab that was started `--with slurm` the site of a migration.
#
#   site.sh configure FOLDER   give the runbook that `migrate init` wrote there the lab's inventory, cable plan and
#                              site values, and start Prometheus with its alert rules
#   site.sh own FOLDER         make this account, as `operator`, the owner of every layer
#   site.sh train              start the training job on the cloud cluster; its log is storage/cloud/home/ana/train.log
#   site.sh train USER NAME    start another, on one node, in storage/cloud/home/USER/NAME
#   site.sh waves FOLDER       have the site move tiny-model as a pilot, and then those others, unattended
set -euo pipefail
LAB=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
# shellcheck source=/dev/null
. "$LAB/settings"
# shellcheck source=../lib/processes.sh
. "$LAB/lab/lib/processes.sh"
# shellcheck source=../lib/site.sh
. "$LAB/lab/lib/site.sh"
# shellcheck source=../lib/hosts.sh
. "$LAB/lab/lib/hosts.sh"

PROMETHEUS=127.0.0.1:$((LAB_PORT + 1)) EXPORTER_PORT=$((LAB_PORT + 2))

# Prometheus is real. The exporters are simulated by files of healthy readings.
start_monitoring() {
  local folder=$LAB/run/monitoring host
  stop_daemon prometheus
  stop_daemon exporters
  mkdir -p "$folder/metrics"
  printf 'global: {scrape_interval: 3s, scrape_timeout: 3s}\nrule_files: ["%s"]\n' "$1" >"$folder/prometheus.yaml"
  printf 'scrape_configs:\n- job_name: simulated-dcgm\n  static_configs:\n' >>"$folder/prometheus.yaml"
  for host in $(hosts_in gpu); do
    printf 'DCGM_FI_DEV_GPU_TEMP{gpu="%s",modelName="simulated"} 61\n' {0..7} >"$folder/metrics/$host.txt"
    printf 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{gpu="%s",modelName="simulated"} 0\n' {0..7} >>"$folder/metrics/$host.txt"
    echo "  - {targets: ['127.0.0.1:$EXPORTER_PORT'], labels: {instance: $host, __metrics_path__: /$host.txt}}"
  done >>"$folder/prometheus.yaml"
  start_daemon exporters - /usr/bin/python3 -m http.server --bind 127.0.0.1 --directory "$folder/metrics" "$EXPORTER_PORT"
  start_daemon prometheus - prometheus --config.file="$folder/prometheus.yaml" --storage.tsdb.path="$folder/data" \
    --web.listen-address="$PROMETHEUS"
  require_log prometheus 'Server is ready'
}

configure() {
  local as_owners=false
  if is_site; then as_owners=true; fi
  [[ -f $1/migration.yaml ]] || die "there is no migration in $1; make one with: migrate init $1"
  cp "$LAB"/{inventory.ini,cables.csv} "$1"
  sed -e "s|@LAB@|$LAB|g" -e "s|@PROMETHEUS@|$PROMETHEUS|" -e "s|@IPERF_PORT@|$((LAB_PORT + 3))|" \
    -e "s|@DEVICES@|$(seq -s , -f 'mlx5_%g' 0 $((LAB_RAILS - 1)))|" \
    -e "s|@LOGIN@|$(address_of login01)|" -e "s|@AS_OWNERS@|$as_owners|" \
    -e "s|@FILESYSTEM@|$(findmnt --noheadings --output FSTYPE --target "$LAB" | tail -n 1)|" \
    "$LAB/lab/slurm/site.yaml" >"$1/site.yaml"
  start_monitoring "$(realpath "$1")/monitoring/alerts.yaml"
}

own() {
  echo "operator: {login: \"$(id -un)\"}" >"$1/people.yaml"
  sed -i 's/^  people: .*/  people: [operator]/' "$1/owners.yaml"
}

waves() {
  sed -i "/^as_owners:/i\\  - {name: [speech, vision], from: \"$LAB/storage/cloud/projects/%x/checkpoints\"}\n" "$1/site.yaml"
  cat >>"$1/site.yaml" <<TEXT

waves:
  - {name: pilot, nodes: "gpu[01-02]", jobs: [tiny-model]}
  - {name: rest, nodes: "gpu:!gpu[01-02]"}
cutover: {unattended: true, save_time: 2s}
downtime_budget: 10m
TEXT
}

train() {
  local user=${1:-ana} name=${2:-tiny-model} owner='' home=home/ana nodes=2 gpus=()
  if (($#)); then home=projects/$name nodes=1; fi
  local folder=$LAB/storage/cloud/$home
  # The baseline needs all the GPUs of the first two nodes.
  if ((LAB_CLOUD >= 4)); then gpus=(--gpus-per-node=2 '--exclude=cloud[01-02]'); fi
  if is_site; then owner=$user; fi
  mkdir -p "$LAB"/storage/{cloud,colo}/projects
  chmod 1777 "$LAB"/storage/{cloud,colo}/projects
  as_user "$owner" login01 mkdir -p "$LAB/storage/colo/$home"
  as_user "$owner" cloudlogin mkdir -p "$folder/checkpoints"
  as_user "$owner" cloudlogin sbatch --quiet --job-name="$name" --nodes="$nodes" "${gpus[@]}" --chdir="$folder" \
    --output=train.log "$LAB/storage/cloud/train.sh" --checkpoints "$folder/checkpoints" --gpu-seconds 0.25 --save-at 20
  wait_until "the job to train" grep -qs iteration "$folder/train.log"
}

case ${1:-}:$# in
  configure:2 | own:2 | waves:2 | train:1 | train:3) "$@" ;;
  *) die "usage: site.sh configure FOLDER | own FOLDER | waves FOLDER | train [USER NAME]" ;;
esac
