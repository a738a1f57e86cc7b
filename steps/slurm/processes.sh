# shellcheck shell=sh
# Runs on each node of a job, as its owner: processes.sh JOB. Changes nothing.
# Prints a line for each of the job's processes, and then `end NODE`. processes.cpp reads them.
set -eu
job=$1

# A process may end at any moment, so what cannot be read is empty.
read_entry() { cat "/proc/$1/$2" 2>/dev/null || true; }
strings_in() { read_entry "$1" "$2" | tr '\n\t\0' '  \n'; }
context_switches() { read_entry "$1" status | awk '/ctxt_switches/ { sum += $2 } END { printf "%.0f\n", sum }'; }
variable() { printf '%s\n' "$environment" | sed -n "s/^$1=//p" | head -n 1 | cut -c 1-40; }

# What a process runs: for Python the script, module or code, else the program. Other arguments may hold secrets.
program_of() {
  strings_in "$1" cmdline | awk '
    NR == 1 { program = $0; if ($0 !~ /(^|\/)(python|pypy)[^\/]*$/) exit; next }
    skip { skip = 0; next }
    /^-[WX]$/ { skip = 1; next }
    /^-[bBdEiIOPqsSuv]*[mc]./ { sub(/^-[bBdEiIOPqsSuv]*[mc]/, ""); program = $0; exit }
    !/^-/ { program = $0; exit }
    END { print substr(program, 1, 120) }'
}

# describe PID STEP EARLIER-CONTEXT-SWITCHES
describe() {
  status=$(read_entry "$1" status)
  # After the name, which may hold spaces, come the state, the parent and, 20th, the start time.
  stat=$(read_entry "$1" stat | tr '\n' ' ' | sed 's/.*) //' | awk '$1 != "Z" { print $2 "\t" $20 }')
  caught=$(printf '%s\n' "$status" | sed -n 's/^SigCgt:.*\(........\)$/\1/p')
  [ -n "$stat" ] && [ -n "$caught" ] || return 0
  environment=$(strings_in "$1" environ)
  blocked_in=
  [ "$(context_switches "$1")" != "$3" ] || blocked_in=$(read_entry "$1" wchan)
  threads=$(cat "/proc/$1"/task/*/comm 2>/dev/null | sed 's/[ _0-9]*$//' | sort -u | tr '\n\t' ', ')
  printf 'process\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$SLURMD_NODENAME" "$2" "$1" "$stat" \
    "$caught" "$blocked_in" "$threads" "$(variable RANK)/$(variable LOCAL_RANK)" \
    "$(variable TORCHELASTIC_RESTART_COUNT)" "$(variable WORLD_SIZE)" "$(read_entry "$1" cmdline | cksum)" \
    "$(strings_in "$1" comm)" "$(readlink "/proc/$1/exe" 2>/dev/null || true)" "$(program_of "$1")"
}

# The node is named because one machine may run several slurmd. This script's own step is left out.
listing=$(scontrol listpids "$job" "$SLURMD_NODENAME")
own_step=$(echo "$listing" | awk -v self=$$ '$1 == self { print $3 }')
[ -n "$own_step" ] || {
  echo "scontrol listpids does not show job $job on $SLURMD_NODENAME" >&2
  exit 1
}
samples=$(echo "$listing" | awk -v own="$own_step" 'NR > 1 && $1 > 0 && $3 "" != own "" { print $1, $3 }' |
  while read -r pid step; do echo "$pid $step $(context_switches "$pid")"; done)
# A process whose main thread does not run once in this time is waiting for something.
sleep 1
echo "$samples" | while read -r pid step switches; do
  [ -z "$pid" ] || describe "$pid" "$step" "$switches"
done
printf 'end\t%s\n' "$SLURMD_NODENAME"
