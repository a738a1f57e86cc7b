# shellcheck shell=sh
# The batch script of each job in $JOB_IDS. Slurm shows one to its owner and to root.
set -f
for id in $JOB_IDS; do section "$id" scontrol write batch_script "$id" -; done
