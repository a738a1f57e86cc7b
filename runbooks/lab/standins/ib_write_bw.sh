#!/bin/bash
# A simulated ib_write_bw. No data moves: server and client meet through a file, and the client prints a fixed rate.
#
# fault: rdma-slow  mlx5_0 of these hosts writes and receives at half its rate
set -euo pipefail
# shellcheck source=roce_host.sh
. "$LAB/lab/standins/roce_host.sh"

device=mlx5_0 port=18515 size=65536 gid='' class=0 server=''
while (($#)); do
  case $1 in
    -d) device=$2 && shift ;;
    -p) port=$2 && shift ;;
    -s) size=$2 && shift ;;
    -x) gid=$2 && shift ;;
    --tclass=*) class=${1#*=} ;;
    -D | -q | -i | -n) shift ;;
    -*) ;;
    *) server=$1 ;;
  esac
  shift
done

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

[[ $device =~ ^mlx5_(ib)?([0-9]+)$ && ${BASH_REMATCH[2]} -lt $LAB_RAILS ]] ||
  fail " IB device $device not found" " Unable to find the Infiniband/RoCE device"

if [[ -z $server ]]; then
  listening=$LAB/run/shared/ib_write_bw-$LAB_NODE-$port
  trap 'rm -f "$listening"' EXIT
  echo "* Waiting for client to connect... * (simulated)"
  : >"$listening"
  while [[ -e $listening ]]; do sleep 0.2; done
  exit
fi

peer=$(awk -v name="$server" '$1 == name || $2 == name { print $2; exit }' "$LAB/run/hosts")
rm "$LAB/run/shared/ib_write_bw-$peer-$port" 2>/dev/null ||
  fail "Couldn't connect to $server:$port" "Unable to open file descriptor for socket connection"

roce_reaches "$peer" "$gid" ||
  fail " Completion with error at client" " Failed status 12: wr_id 0 syndrom 0x81" "scnt=128, ccnt=0"
roce_send "$LAB_NODE" "$device" "$class"
link=IB
if is_roce; then link=Ethernet; fi

gigabits=196
if [[ $device == mlx5_0 ]] && grep -qsx -e "$LAB_NODE" -e "$peer" "$LAB/faults/rdma-slow"; then gigabits=98; fi
rule=---------------------------------------------------------------------------------------
cat <<TEXT
$rule
                    RDMA_Write BW Test (simulated by the lab)
 Dual-port       : OFF		Device         : $device
 Mtu             : 4096[B]
 Link type       : $link
$rule
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 $size    5000             0.00               $gigabits.00 		   0.002920
$rule
TEXT
