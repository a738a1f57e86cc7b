#!/bin/bash
# Makes a lab that was started `--with slurm` the site of a migration.
#
#   site.sh configure FOLDER   give the runbook that `migrate init` wrote there the lab's inventory, cable plan and
#                              site values, and start Prometheus with its alert rules
#   site.sh own FOLDER         make this account, as `operator`, the owner of every layer
#   site.sh train              start the training job on the cloud cluster; its log is storage/cloud/home/ana/train.log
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
  ((LAB_CLOUD == LAB_GPUS)) || die "a baseline needs as many cloud hosts as GPU hosts; use --cloud $LAB_GPUS"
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

train() {
  local folder=$LAB/storage/cloud/home/ana owner=''
  if is_site; then owner=ana; fi
  as_user "$owner" login01 mkdir -p "$LAB/storage/colo/home/ana"
  as_user "$owner" cloudlogin mkdir -p "$folder/checkpoints"
  as_user "$owner" cloudlogin sbatch --quiet --job-name=tiny-model --chdir="$folder" --output=train.log \
    "$LAB/storage/cloud/train.sh" --checkpoints "$folder/checkpoints" --gpu-seconds 0.25
  wait_until "the job to train" grep -qs iteration "$folder/train.log"
}

case ${1:-}:$# in
  configure:2 | own:2 | train:1) "$@" ;;
  *) die "usage: site.sh configure FOLDER | own FOLDER | train" ;;
esac
