# shellcheck shell=sh
# The cluster's partitions and, where it has accounting, its associations and QOS.
unset SINFO_PARTITION
setting() { scontrol show config | sed -n "s/^$1 *= //p"; }
associations() {
  sacctmgr --noheader --parsable2 show associations where cluster="$(setting ClusterName)" format=account,user,partition,qos
}

section partitions sinfo --noheader --all --format='%R %a %T'
section storage setting AccountingStorageType
if [ "$(setting AccountingStorageType 2>/dev/null)" = accounting_storage/slurmdbd ]; then
  section associations associations
  section qos sacctmgr --noheader --parsable2 show qos format=name
fi
