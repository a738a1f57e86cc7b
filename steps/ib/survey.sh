# shellcheck shell=sh
# Runs each of $IB_QUERIES from each of $IB_PORTS (DEVICE:PORT, or "default"), in a section named "QUERY PORT".
set -f

# ask TOOL ARGUMENTS...
ask() {
  tool=$1
  shift
  if [ "$port" = default ]; then "$tool" "$@"; else "$tool" -C "${port%:*}" -P "${port#*:}" "$@"; fi
}

# ibv_devinfo needs no privilege and also knows RoCE ports, but it comes in a package of its own.
mtu() {
  ibv_devinfo -d "${port%:*}" -i "${port#*:}" 2>/dev/null || ask smpquery -D portinfo 0 "${port#*:}"
}

answer() {
  case $query in
    ibstat) if [ "$port" = default ]; then ibstat; else ibstat "${port%:*}"; fi ;;
    mtu) mtu ;;
    sminfo) ask sminfo ;;
    sminfo@*) ask sminfo "${query#*@}" ;;
    smpquery@*) ask smpquery nodedesc "${query#*@}" ;;
    # OpenSM's list of managers can lack a running standby whose port it shows as a manager's.
    saquery) ask saquery SMIR && ask saquery -s ;;
    ibnetdiscover) ask ibnetdiscover ;;
    # The site's own thresholds would hide counters that are small but growing.
    ibqueryerrors) ask ibqueryerrors --report-port --threshold-file /dev/null --suppress PortXmitWait ;;
    *) return 2 ;;
  esac
}

for port in $IB_PORTS; do
  for query in $IB_QUERIES; do section "$query $port" answer; done
done
