# shellcheck shell=sh
# Takes the nodes $2 out of each reservation whose name begins with $1.

# Any file that every caller can open will do as the lock.
exec 9<"$(command -v scontrol)"
flock 9

reopened=$(scontrol show hostnames "$2")
reservations=$(scontrol --oneliner show reservation)
printf '%s\n' "$reservations" | sed -n "s/^ReservationName=\($1[^ ]*\) .* Nodes=\([^ ]*\) .*/\1 \2/p" |
  while read -r name nodes; do
    before=$(scontrol show hostnames "$nodes")
    after=$(printf '%s\n' "$before" | grep -vxF "$reopened") || true
    if [ -z "$after" ]; then
      scontrol delete "ReservationName=$name"
    elif [ "$after" != "$before" ]; then
      scontrol update "ReservationName=$name" "Nodes=$(printf '%s\n' "$after" | paste -s -d , -)"
    fi
  done
