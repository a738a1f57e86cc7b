# shellcheck shell=sh
# as_owner USER COMMAND...: an empty USER is this account. sudo would drop what Slurm's programs are found by.
as_owner() {
  as_owner_user=$1
  shift
  if [ -z "$as_owner_user" ] || [ "$as_owner_user" = "$(id -un)" ]; then
    "$@"
  else
    sudo -n -H -u "$as_owner_user" -- env "PATH=$PATH" ${SLURM_CONF+"SLURM_CONF=$SLURM_CONF"} \
      ${SLURM_CONF_SERVER+"SLURM_CONF_SERVER=$SLURM_CONF_SERVER"} ${SLURM_CLUSTERS+"SLURM_CLUSTERS=$SLURM_CLUSTERS"} "$@"
  fi
}
