#!/usr/bin/env bash
# The one-machine lab: real sshd hosts on loopback addresses, and real OpenSM on a simulated InfiniBand fabric.
set -euo pipefail
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

SOURCE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=lib/processes.sh
. "$SOURCE/lib/processes.sh"
# shellcheck source=lib/site.sh
. "$SOURCE/lib/site.sh"
# shellcheck source=lib/hosts.sh
. "$SOURCE/lib/hosts.sh"
# shellcheck source=lib/fabric.sh
. "$SOURCE/lib/fabric.sh"
# shellcheck source=lib/faults.sh
. "$SOURCE/lib/faults.sh"

usage() {
  cat <<'TEXT'
usage: lab.sh [-C FOLDER] COMMAND

  up [--gpus N] [--cloud N] [--rails N] [--with PART] [--simple] [--operator]
                            start a lab in FOLDER, which must be new or empty. As root, `--with slurm` makes a site
                            with several users, sudo and accounting, unless --simple; with --operator, SSH logs in
                            to a site as ops, not as root. `--with kubernetes` makes a site too
  down                      stop everything that the lab started; its files stay
  status                    list the lab's daemons and faults
  on HOST COMMAND...        run a command as that host
  as USER HOST COMMAND...   the same as one of a site's users: ana, ben, cho or ops
  manager start|stop [HOST] start or stop OpenSM on sm01, or on sm02 as a standby
  faults                    list the faults that can be injected
  fault NAME [ARGS]         inject one
  heal [NAME]               take one back, or all
  needs                     name the Debian packages that the demo lacks

After `up`, FOLDER/lab.sh needs no -C.
TEXT
}

# Scripts declare what they run in lines of the form "# needs: PROGRAM-OR-PATH PACKAGE", or "# site needs: ...".
missing_packages() {
  local program package
  sed -nE "s/^# ($LAB_KIND )?needs: //p" "$SOURCE"/lib/*.sh "$@" | while read -r program package; do
    if [[ $program == /* ]]; then compgen -G "$program"; else command -v "$program"; fi >/dev/null || echo "$package"
  done | sort -u | xargs
}

# require_packages [SCRIPT...]
require_packages() {
  local missing
  missing=$(missing_packages "$@")
  [[ -z $missing ]] || die "packages are missing. Install them with: sudo apt-get install $missing"
}

# number OPTION VALUE LEAST MOST
number() {
  if [[ ! $2 =~ ^[1-9][0-9]?$ ]] || (($2 < $3 || $2 > $4)); then die "$1 takes a number from $3 to $4, not '$2'"; fi
  echo "$2"
}

prepare_folder() {
  local file
  [[ $LAB =~ ^[A-Za-z0-9_./+-]+$ ]] || die "Slurm and sshd cannot work in '$LAB'; use a path of letters, digits and _.+-"
  mkdir -p "$LAB"
  # `migrate demo` unpacks these scripts into FOLDER/lab beforehand.
  for file in "$LAB"/* "$LAB"/.[!.]*; do
    [[ ! -e $file || $file == "$SOURCE" ]] || die "$LAB is not empty; name a new folder with -C"
  done
  [[ $SOURCE == "$LAB/lab" ]] || cp -R "$SOURCE" "$LAB/lab"
  shopt -s globstar
  for file in "$LAB"/lab/**; do
    if [[ -f $file && $(head -c 2 "$file") == '#!' ]]; then chmod +x "$file"; fi
  done
  mkdir "$LAB"/{bin,faults,hosts,logs,run}
  mkdir "$LAB/run/shared"
  if is_site; then
    chmod -R go+rX "$LAB"
    chmod 1777 "$LAB/run/shared"
  fi
  ln -s lab/lab.sh "$LAB/lab.sh"
}

run_part() {
  (
    # shellcheck source=/dev/null
    . "$LAB/lab/$1/part.sh"
    if declare -F "$2" >/dev/null; then "$2"; fi
  )
}

# choose_kind PART...
choose_kind() {
  LAB_KIND=simple
  if [[ " $* " =~ \ (slurm|kubernetes)\  ]] && can_be_site; then LAB_KIND=site; fi
  if is_site && [[ $LAB/ =~ ^/(etc|opt|usr/bin)/ ]]; then
    die "a site lays its own files over /${BASH_REMATCH[1]}, so it cannot live in $LAB. Use a folder elsewhere, as under /tmp"
  fi
}

up() {
  local part parts=() scripts=() simple='' operator=''
  LAB_GPUS=4 LAB_CLOUD=4 LAB_RAILS=4
  while (($#)); do
    case $1 in
      --gpus) LAB_GPUS=$(number "$1" "${2:-}" 2 64) ;;
      --cloud) LAB_CLOUD=$(number "$1" "${2:-}" 1 64) ;;
      --rails) LAB_RAILS=$(number "$1" "${2:-}" 2 8) ;;
      --with) parts+=("${2:-}") ;;
      --simple) simple=yes && shift && continue ;;
      --operator) operator=yes && shift && continue ;;
      *) die "up has no option '$1'; see lab.sh --help" ;;
    esac
    shift 2 || die "$1 needs a value"
  done
  for part in "${parts[@]}"; do
    scripts+=("$SOURCE/$part/part.sh")
    [[ -f ${scripts[-1]} ]] || die "there is no part named '$part'"
  done
  [[ -n $simple ]] || choose_kind "${parts[@]}"
  LAB_SSH_USER=$(id -un)
  if is_site; then
    umask 022
    if [[ -n $operator ]]; then LAB_SSH_USER=$OPERATOR; fi
  fi
  require_packages "${scripts[@]}"
  prepare_folder
  LAB_ID=$((1000000000 + SRANDOM % 1000000000)) LAB_PARTS=${parts[*]}
  trap end_all_processes EXIT
  trap 'exit 130' INT TERM
  start_hosts
  write_cable_plan
  build_fabric
  start_manager sm01
  for part in "${parts[@]}"; do run_part "$part" part_up; done
  trap - EXIT INT TERM
  if is_site; then echo "It is a site: its users are ${SITE_USERS[*]}, and SSH logs in as $LAB_SSH_USER."; fi
  echo "The lab is up in $LAB. Stop it with: $LAB/lab.sh down"
}

down() {
  local part
  if [[ -n $(lab_processes) ]]; then
    for part in $LAB_PARTS; do run_part "$part" part_down || true; done
  fi
  end_all_processes
  rm -f "$LAB"/run/*.pid
}

status() {
  local file name
  [[ -n $(lab_processes) ]] || die "the lab in $LAB is down"
  echo "running: $(for file in "$LAB"/run/*.pid; do
    name=$(basename "$file" .pid)
    if daemon_runs "$name"; then echo "$name"; fi
  done | xargs)"
  for file in "$LAB"/faults/*; do
    if [[ -f $file ]]; then echo "fault: ${file##*/} $(xargs <"$file")"; fi
  done
}

load_settings() {
  [[ -f $LAB/settings ]] || die "there is no lab in $LAB; start one with: lab.sh -C FOLDER up"
  # shellcheck source=/dev/null
  . "$LAB/settings"
}

load_running_lab() {
  load_settings
  [[ -n $(lab_processes) ]] || die "the lab in $LAB is down; start another with: lab.sh -C FOLDER up"
}

LAB=$PWD LAB_KIND=simple
if [[ -f $SOURCE/../settings ]]; then LAB=$SOURCE/..; fi
if [[ ${1:-} == -C && $# -ge 2 ]]; then
  LAB=$2
  shift 2
fi
LAB=$(realpath -m "$LAB")

command=${1:-}
shift || true
case $command in
  up) up "$@" ;;
  down | status)
    load_settings
    "$command"
    ;;
  on)
    load_settings
    (($# >= 2)) || die "usage: lab.sh on HOST COMMAND..."
    on_host "$@"
    ;;
  as)
    load_settings
    (($# >= 3)) || die "usage: lab.sh as USER HOST COMMAND..."
    as_user "$@"
    ;;
  manager)
    load_running_lab
    [[ ${1:-} =~ ^(start|stop)$ && ${2:-sm01} =~ ^sm0[12]$ ]] || die "usage: lab.sh manager start|stop [sm01|sm02]"
    "$1_manager" "${2:-sm01}"
    ;;
  fault | heal)
    load_running_lab
    "$command" "$@"
    ;;
  faults) list_faults ;;
  needs)
    choose_kind slurm
    require_packages "$SOURCE/demo.sh" "$SOURCE/slurm/part.sh"
    ;;
  -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
