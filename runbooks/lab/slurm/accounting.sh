# shellcheck shell=bash
# Slurm's accounting on a site: one slurmdbd for each cluster, with the same accounts and QOS, on one MariaDB.

# The database has no port, and its socket lies where only root can reach it.
DATABASE=$LAB/run/slurm/database

start_database() {
  # The server's files live in memory, in a mount namespace of its own.
  local options="--no-defaults --datadir=$DATABASE/files --user=root --innodb-log-file-size=8M --innodb-use-native-aio=0"
  # A starting server deletes the temporary tables that it finds, so labs must not share /tmp.
  options+=" --tmpdir=$DATABASE/tmp"
  mkdir -m 700 "$DATABASE" "$DATABASE/files" "$DATABASE/tmp"
  start_daemon mariadb - unshare --mount sh -ec "mount -t tmpfs lab $DATABASE/files
    mariadb-install-db $options --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve
    exec mariadbd $options --skip-networking --socket=$DATABASE/socket"
}

# accounting_settings PORT: slurm.conf's lines.
accounting_settings() {
  cat <<TEXT
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$1
AccountingStoragePass=$LAB/run/slurm/munge.socket
AccountingStorageTRES=gres/gpu
AccountingStorageEnforce=associations,qos
TEXT
}

# start_accounting CLUSTER LOGIN-HOST PORT
start_accounting() {
  # slurmdbd looks for this beside SLURM_CONF, and refuses it unless its mode is 600.
  install -m 600 /dev/stdin "$LAB/run/slurm/$1/slurmdbd.conf" <<TEXT
AuthType=auth/munge
AuthInfo=socket=$LAB/run/slurm/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort=$3
CommunicationParameters=NoInAddrAny
SlurmUser=root
PidFile=$LAB/run/slurm/$1/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
StorageLoc=$1
MessageTimeout=60
TEXT
  require_log mariadb 'ready for connections'
  start_daemon "slurmdbd-$1" "$2" env MYSQL_UNIX_PORT="$DATABASE/socket" slurmdbd -D
  require_log "slurmdbd-$1" 'slurmdbd version .* started'
  wait_until "slurmdbd-$1 to answer" on_host "$2" sacctmgr list cluster >/dev/null 2>&1
  add_associations "$1" "$2"
}

# add_associations CLUSTER LOGIN-HOST: the machine's own users may submit too.
add_associations() {
  local others
  others=$(on_host "$2" cut -d : -f 1 /etc/passwd | grep -vxE 'root|ana|ben|cho' | paste -sd ,)
  on_host "$2" sh -ec "add() { sacctmgr --immediate add \"\$@\"; }
    add qos high Priority=100
    add cluster $1
    add account vision,speech,admin
    add user ana,cho Account=vision QOS=normal,high DefaultQOS=normal
    add user ben Account=speech QOS=normal,high DefaultQOS=normal
    add user $others Account=admin" >"$LAB/logs/sacctmgr-$1.log" 2>&1 ||
    die "sacctmgr failed: $(tail -n 3 "$LAB/logs/sacctmgr-$1.log")"
}
