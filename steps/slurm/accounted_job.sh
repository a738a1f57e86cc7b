# shellcheck shell=sh
# The latest job that has $WORD in its comment. Few sites store comments, but from 21.08 all store sbatch's command
# line. That may hold secrets, so only the id leaves this host.
history_of() {
  sacct --noheader --parsable2 --allocations --allusers --starttime=now-90days --format="JobID,$1"
}

latest() {
  { history_of Comment,SubmitLine || history_of Comment; } |
    grep -Fw -e "$WORD" | sed -n 's/^\([0-9][0-9]*\)[_+|].*/\1/p' | sort -n | tail -n 1
}

section job latest
