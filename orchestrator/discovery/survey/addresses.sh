# shellcheck shell=sh
# Where Slurm reaches each node. Follows steps/slurm/state.sh.
section addresses sinfo --noheader --all --Node --format='%N %o'
