# shellcheck shell=sh
# Runs describe_job.py ($DESCRIBE) for each job in $JOB_IDS, as its owner. It sends $LOOK_INSIDE into a running job.
ids=$JOB_IDS in_login=${IN_LOGIN:?} describe=${DESCRIBE:?} look_inside=${LOOK_INSIDE:?}
unset JOB_IDS IN_LOGIN DESCRIBE LOOK_INSIDE
unset SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS SQUEUE_LICENSES SQUEUE_FORMAT2
state_folder=$(scontrol show config 2>/dev/null | sed -n 's/^StateSaveLocation *= //p')

# Asked for apart from all free text, so that nothing which a user writes can choose the account that we act as.
owner_of() {
  owners=$(squeue --noheader --all --states=all --jobs="$1" --format=%u)
  echo "$owners" | head -n 1
}

# A queued job's environment is kept only by the controller, which may be this host.
describe() {
  environment=$state_folder/hash.$((${1%_*} % 10))/job.${1%_*}/environment
  [ -r "$environment" ] || environment=/dev/null
  as_owner "$2" python3 -I -c "$in_login" "$describe" "$1" "$look_inside" <"$environment"
}

cluster_name() { scontrol show config | sed -n 's/^ClusterName *= //p'; }

section cluster cluster_name
for id in $ids; do
  if owner=$(owner_of "${id%_*}" 2>/dev/null) && [ -n "$owner" ]; then
    section "owner $id" echo "$owner"
    section "job $id" describe "$id" "$owner"
  else
    section "owner $id" owner_of "${id%_*}"
  fi
done
