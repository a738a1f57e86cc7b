# shellcheck shell=sh
if [ "$CLOCK" = ntp ]; then
  section chrony chronyc -c tracking
  section systemd timedatectl show -p NTPSynchronized --value
else
  section date date +%s.%N
fi
