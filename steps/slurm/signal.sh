# shellcheck shell=sh
# Runs on each node of a job: signal.sh NUMBER. Signals the job's outermost processes that have a handler for that
# signal, and so none that it would kill. Shells and launchers are passed over: they catch signals in order to quit.
# Prints `sent NAME` or `deaf NAME` for the others.
set -eu
number=$1

handles() {
  mask=$(sed -n 's/^SigCgt:.*\(........\)$/\1/p' "/proc/$1/status" 2>/dev/null) || return 1
  [ $((0x${mask:-0} >> (number - 1) & 1)) -eq 1 ]
}

name_of() { cat "/proc/$1/comm" 2>/dev/null || echo sh; }

is_launcher() {
  case $(name_of "$1") in
    sh | bash | dash | zsh | ksh | csh | tcsh | slurm_script | slurmstepd* | srun | timeout | sudo) ;;
    torchrun | pt_elastic | deepspeed | accelerate | mpirun | mpiexec* | orted | prted | hydra_pmi_proxy) ;;
    *) readlink "/proc/$1/exe" 2>/dev/null | grep -Eq '/(ba|da|z|k)?sh$' ;;
  esac
}

# The node is named because one machine may run several slurmd.
listing=$(scontrol listpids "$SLURM_JOB_ID" "$SLURMD_NODENAME")
pids=$(echo "$listing" | awk -v own="$SLURM_STEP_ID" 'NR > 1 && $1 > 0 && $3 != own { print $1 }')
targets=
for pid in $pids; do
  if is_launcher "$pid"; then continue; fi
  if handles "$pid"; then targets="$targets $pid "; else echo "deaf $(name_of "$pid")"; fi
done
for pid in $targets; do
  parent=$(sed -n 's/^PPid:[^0-9]*//p' "/proc/$pid/status" 2>/dev/null) || continue
  # A data loader inherits its trainer's handler.
  case $targets in *" $parent "*) continue ;; esac
  name=$(name_of "$pid")
  kill "-$number" "$pid"
  echo "sent $name"
done
