#!/bin/sh
# Answers for the simulated fabric manager and reboot, and leaves all else to the real systemctl.
# fault: fabric-manager-down  the simulated fabric manager of these hosts has failed
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

case $* in
  'is-active nvidia-fabricmanager' | 'is-active -- nvidia-fabricmanager') ;;
  reboot | reboot\ * | *\ reboot | *\ reboot\ *) exec "$LAB/bin/reboot" ;;
  *) PATH=/usr/bin:/bin exec systemctl "$@" ;;
esac
if [ -z "$gpus" ] || has_fault fabric-manager-down; then
  echo failed
  exit 3
fi
echo active
