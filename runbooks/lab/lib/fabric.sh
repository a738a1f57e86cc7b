# shellcheck shell=bash
# The InfiniBand fabric: a rail-optimised fat tree in ibsim, with the real OpenSM routing it.
#
# needs: ibsim ibsim-utils
# needs: /usr/lib/*/umad2sim/libumad2sim.so libumad2sim0
# needs: opensm opensm
# needs: sminfo infiniband-diags

# shellcheck disable=SC2034 # hosts.sh puts these on each host's PATH
IB_TOOLS=(sminfo saquery smpquery perfquery ibnetdiscover iblinkinfo ibqueryerrors ibportstate ibroute ibtracert
  ibaddr ibswitches ibhosts ibnodes)

# Leaf N carries rail N-1, with GPU host H on port H. The uplinks and the other hosts follow.
write_cable_plan() {
  local rail host uplink leaf
  {
    echo 'node,port,peer,peer_port,rate'
    for ((rail = 0; rail < LAB_RAILS; rail++)); do
      leaf=leaf0$((rail + 1))
      for host in $(hosts_in gpu); do echo "$host mlx5_$rail,1,$leaf,$((10#${host#gpu})),4xHDR"; done
      for uplink in 0 1 2 3; do
        echo "$leaf,$((LAB_GPUS + 1 + uplink)),spine0$((uplink / 2 + 1)),$((rail * 2 + uplink % 2 + 1)),4xHDR"
      done
    done
    echo "sm01 mlx5_0,1,leaf01,$((LAB_GPUS + 5)),4xHDR"
    echo "sm02 mlx5_0,1,leaf02,$((LAB_GPUS + 5)),4xHDR"
    echo "login01 mlx5_0,1,leaf01,$((LAB_GPUS + 6)),4xHDR"
  } >"$LAB/cables.csv"
  # The plan is the user's to edit; the fabric is built from a copy.
  mkdir "$LAB/run/fabric"
  touch "$LAB"/run/fabric/slot{0..5}
  cp "$LAB/cables.csv" "$LAB/run/fabric/design.csv"
  cp "$LAB/cables.csv" "$LAB/run/fabric/cables.csv"
}

# Starts the simulator afresh from run/fabric/cables.csv, with no subnet manager.
build_fabric() {
  local daemon folder=$LAB/run/fabric
  for daemon in rising-errors opensm-sm01 opensm-sm02 ibsim; do stop_daemon "$daemon" KILL; done
  awk -v switch_ports=$((LAB_GPUS + 16)) -f "$LAB/lab/lib/topology.awk" "$folder/cables.csv" >"$folder/topology"
  rm -rf "$folder"/{console,sm01,sm02}
  mkfifo "$folder/console"
  # shellcheck disable=SC2016 # the inner shell expands these
  start_daemon ibsim - env IBSIM_SOCKNAME="migrate-lab-$LAB_ID" \
    sh -c 'exec ibsim -s "$0/topology" <>"$0/console" 2>"$0/ibsim.errors"' "$folder"
  require_log ibsim '^sim> '
}

prompts_after() { [[ $(tail -c "+$(($1 + 1))" "$LAB/logs/ibsim.log") == *'sim> ' ]]; }

# Gives the simulator's console one command, and waits for its next prompt.
simulate() {
  (
    flock 9
    size=$(stat -c %s "$LAB/logs/ibsim.log")
    echo "$*" 1<>"$LAB/run/fabric/console"
    wait_until "the simulator to obey '$*'" prompts_after "$size"
  ) 9>"$LAB/run/fabric/console.lock"
}

start_manager() {
  local host=$1 folder=$LAB/run/fabric/$1 priority=14 simulator=(/usr/lib/*/umad2sim/libumad2sim.so)
  if daemon_runs "opensm-$host"; then return; fi
  [[ $host == sm01 ]] || priority=1
  mkdir -p "$folder"
  printf '%s\n' 'sminfo_polling_timeout 1000' 'polling_retry_number 3' 'transaction_timeout 1000' >"$folder/opensm.conf"
  start_daemon "opensm-$host" - env IBSIM_SOCKNAME="migrate-lab-$LAB_ID" SIM_HOST="$host mlx5_0" \
    LD_PRELOAD="${simulator[0]}" OSM_CACHE_DIR="$folder" OSM_TMP_DIR="$folder" \
    opensm -F "$folder/opensm.conf" -f stdout -d2 -p "$priority" -s 2 -R ftree,minhop
  require_log "opensm-$host" 'SUBNET UP|Entering STANDBY'
}

stop_manager() { stop_daemon "opensm-$1"; }

port_is_active() { [[ $(on_host "$1" smpquery -C "$2" -D portinfo 0) =~ LinkState:\.*Active ]]; }

# The master that this adapter sees, when it is the one on the given host.
sees_master() {
  local guid
  guid=$(on_host "$3" ibstat -p) &&
    [[ $(on_host "$1" sminfo -C "$2" 2>&1) == *"guid $(printf '%#x' "$guid"),"*SMINFO_MASTER ]]
}
