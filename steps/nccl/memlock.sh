# shellcheck shell=sh disable=SC2016,SC2034
# Goes before launch.sh. Each node prints its name and its limit on locked memory inside the job.
LAUNCH_PROGRAM='sh
-c
echo "memlock ${SLURMD_NODENAME:-$(uname -n)} $(prlimit --memlock --noheadings --raw --output SOFT)"'
