# shellcheck shell=bash
# Two real Slurm clusters, `cloud` and `colo`, with one slurmd for each GPU host. Only their GPUs are placeholders.
#
# needs: munged munge
# needs: slurmctld slurmctld
# needs: slurmd slurmd
# needs: sbatch slurm-client
# needs: rsync rsync
# needs: curl curl
# needs: prometheus prometheus
# needs: /usr/lib/python3/dist-packages/torch python3-torch
# site needs: slurmdbd slurmdbd
# site needs: mariadbd mariadb-server

# shellcheck source=accounting.sh
. "$LAB/lab/slurm/accounting.sh"

# Slurm listens on the address of its host's name, and is called back on the address that it dialled from. Without a
# site's namespaces, both are 127.0.0.1 only under this name.
AS_LOCALHOST=(env NSS_WRAPPER_HOSTNAME=localhost)
if is_site; then AS_LOCALHOST=(); fi

# A cluster takes 180 ports: slurmctld's, one for each slurmd, slurmdbd's, and srun's.
ACCOUNTING_OFFSET=69 SRUN_OFFSET=70

# write_configuration CLUSTER GROUP FIRST-PORT
write_configuration() {
  local folder=$LAB/run/slurm/$1 port=$3 host
  mkdir -p "$folder/state"
  touch "$folder"/gpu{0..7}
  echo "Name=gpu File=$folder/gpu[0-7]" >"$folder/gres.conf"
  echo 'CgroupPlugin=cgroup/v1' >"$folder/cgroup.conf"
  {
    cat <<TEXT
ClusterName=$1
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SrunPortRange=$((port + SRUN_OFFSET))-$((port + 179))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$LAB/run/slurm/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldDebug=info
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
MessageTimeout=60
ReturnToService=2
KillWait=2
MinJobAge=5
TEXT
    if is_site; then accounting_settings $((port + ACCOUNTING_OFFSET)); fi
    for host in $(hosts_in "$2"); do
      mkdir "$folder/$host"
      echo "NodeName=$host NodeHostname=localhost NodeAddr=127.0.0.1 Port=$((++port)) CPUs=16 Gres=gpu:8"
    done
    # Shared, so that the baseline can be measured while the training job runs.
    echo 'PartitionName=train Nodes=ALL Default=YES State=UP OverSubscribe=FORCE'
  } >"$folder/slurm.conf"
}

all_idle() { [[ $(on_host "$1" sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }

# start_cluster CLUSTER LOGIN-HOST GROUP FIRST-PORT
start_cluster() {
  local host
  write_configuration "$1" "$3" "$4"
  for host in "$2" $(hosts_in "$3"); do set_host_env "$host" SLURM_CONF "$LAB/run/slurm/$1/slurm.conf"; done
  if is_site; then start_accounting "$1" "$2" $(($4 + ACCOUNTING_OFFSET)); fi
  start_daemon "slurmctld-$1" "$2" "${AS_LOCALHOST[@]}" slurmctld -D
  require_log "slurmctld-$1" 'Running as primary controller'
  for host in $(hosts_in "$3"); do start_daemon "slurmd-$host" "$host" "${AS_LOCALHOST[@]}" slurmd -D -N "$host"; done
}

part_up() {
  local folder=$LAB/run/slurm cloud
  mkdir "$folder"
  if is_site; then
    start_database
  else
    printf '#!/bin/sh\nexec %s %s "$@"\n' "${AS_LOCALHOST[*]}" "$(command -v srun)" >"$LAB/bin/srun"
    chmod +x "$LAB/bin/srun"
  fi
  mungekey --create --keyfile="$folder/munge.key"
  # --force lets the socket lie in a folder that only this user can enter.
  start_daemon munged - munged --foreground --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
    --pid-file="$folder/munged.pid" --seed-file="$folder/munge.seed"
  wait_until "munged to listen" test -S "$folder/munge.socket"
  start_cluster cloud cloudlogin cloud $((LAB_PORT + 10)) &
  cloud=$!
  start_cluster colo login01 gpu $((LAB_PORT + 190))
  wait "$cloud"
  wait_until "the cloud's nodes to register" all_idle cloudlogin
  wait_until "the colocation's nodes to register" all_idle login01
  on_host login01 scontrol update PartitionName=train State=DOWN

  mkdir -p "$LAB"/storage/{cloud/{checkpoints,dataset},colo}
  seq 20000 >"$LAB/storage/cloud/dataset/shard-0.txt"
  cp "$LAB/lab/slurm/train.sh" "$LAB/storage/cloud"
  cp "$LAB/lab/slurm/train.sh" "$LAB/storage/colo"
  give_to_ssh_user "$LAB"/storage/{cloud{,/checkpoints},colo}
}
