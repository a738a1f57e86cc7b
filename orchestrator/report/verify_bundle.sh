#!/bin/sh
# Checks an audit bundle with sha256sum, ssh-keygen and POSIX tools. Exits 0 when it is sound, and 1 when it is not.
#
#   sh verify.sh [BUNDLE [HEAD]]      HEAD is a hash noted earlier, or its first 12 digits or more
#
#   events.jsonl    the audit log, one event a line
#   hashes.txt      line N is the SHA-256 of line N-1 of this file (at first, 64 zeros) and line N of events.jsonl
#   HEAD            the number and the hash of the last event
#   evidence/HASH   scripts, output and attachments, each named by its SHA-256
#   signatures/N.*  the statement, signature and key of event N, all of which follow from events.jsonl
#   SHA256SUMS      every other file

set -u
export LC_ALL=C

give_up() {
  printf '%s\n' "$1" >&2
  exit 1
}

for tool in awk cmp find sha256sum ssh-keygen; do
  command -v "$tool" >/dev/null || give_up "$tool is not installed, so nothing is proven"
done
wanted=$(printf %s "${2:-}" | tr A-F a-f)
[ $# -lt 2 ] || [ ${#wanted} -ge 12 ] || give_up "give at least 12 digits of the head's hash"
work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
work=$(CDPATH='' cd -- "$work" && pwd) && mkdir "$work/links" "$work/signatures" || exit 1
export work wanted
CDPATH='' cd -- "${1:-$(dirname -- "$0")}" || exit 1

for file in events.jsonl hashes.txt HEAD SHA256SUMS; do
  [ -f "$file" ] || give_up "$file is missing"
done
[ -z "$(find . ! -type d ! -type f)" ] || give_up "the bundle holds something that is neither a file nor a folder"

check_files() {
  find . -type f ! -path ./SHA256SUMS -exec sha256sum {} + | sed 's|  \./|  |' >"$work/sums"
  awk '
    FILENAME == "SHA256SUMS" { listed[substr($0, 67)] = $0; next }
    { name = substr($0, 67) }
    !(name in listed) { print name " is not listed in SHA256SUMS"; next }
    listed[name] != $0 { print name " does not match SHA256SUMS" }
    { delete listed[name] }
    END { for (name in listed) print name " is listed in SHA256SUMS, but missing" }
  ' SHA256SUMS "$work/sums" || echo "SHA256SUMS cannot be read"
}

# The links are hashed a thousand at a time: a process for each would take minutes on a large log.
check_chain() {
  [ "$(cat events.jsonl hashes.txt | tr -d '\n\40-\377' | wc -c)" -eq 0 ] ||
    echo "events.jsonl or hashes.txt holds control characters"
  awk '
    function hash_links(    command, line) {
      command = "cd \"$work/links\" && sha256sum ./* && rm ./*"
      while ((command | getline line) > 0) computed[substr(line, 69)] = substr(line, 1, 64)
      close(command)
    }
    BEGIN { for (i = 0; i < 64; i++) previous = previous "0" }
    {
      if ((getline hash <"hashes.txt") <= 0) hash = "none"
      if (index($0, "{\"seq\":" NR ",") != 1 && !disordered++)
        print "line " NR " of events.jsonl is not event " NR ": events were dropped, added or reordered"
      link = ENVIRON["work"] "/links/" NR
      printf "%s\n%s\n", previous, $0 >link
      close(link)
      claimed[NR] = previous = hash ""
      if (ENVIRON["wanted"] != "" && index(hash, ENVIRON["wanted"]) == 1) found = 1
      if (NR % 1000 == 0) hash_links()
    }
    END {
      if (NR % 1000 != 0) hash_links()
      for (n = 1; n <= NR; n++) {
        if (computed[n] != claimed[n]) print "event " n " of events.jsonl does not match its hash in hashes.txt"
      }
      if (NR == 0) print "events.jsonl is empty"
      if ((getline hash <"hashes.txt") > 0) print "events.jsonl was truncated: hashes.txt goes on after event " NR
      if ((getline head <"HEAD") <= 0 || head != NR " " previous) print "HEAD does not name the last event, " NR
      if (ENVIRON["wanted"] != "" && !found)
        print "no event has the hash " ENVIRON["wanted"] ": the log was truncated or rewritten"
    }
  ' events.jsonl || echo "events.jsonl cannot be read"
}

check_evidence() {
  awk '
    FILENAME != "events.jsonl" { sums[substr($0, 67)] = substr($0, 1, 64); next }
    {
      fields = "evidence"
      if (index($0, ",\"type\":\"command.started\",")) fields = "script"
      if (index($0, ",\"type\":\"command.ended\",")) fields = "(out|err)"
      if (index($0, ",\"type\":\"phase.defined\",") || index($0, ",\"type\":\"owners.recorded\",")) next
      for (rest = $0; match(rest, ",\"" fields "\":\"[0-9a-f]+\""); rest = substr(rest, RSTART + RLENGTH)) {
        if (RLENGTH < 64) continue
        hash = substr(rest, RSTART + RLENGTH - 65, 64)
        name = "evidence/" hash
        if (named[name]++) continue
        if (!(name in sums)) print name " of event " FNR " was removed"
        else if (sums[name] != hash) print name " of event " FNR " was altered"
      }
    }
    END { for (name in sums) if (name ~ /^evidence\// && !(name in named)) print name " belongs to no event" }
  ' "$work/sums" events.jsonl || echo "the evidence cannot be checked"
}

# Writes what each signed event says into $work/signatures, and a line for every decision into $work/decisions.
derive_signatures() {
  awk '
    # Splits a JSON object into its members, each still as JSON. Gives their count; their names go into `order`.
    function members(json, into, order,    count, depth, token, piece, name) {
      split("", into)
      while (match(json, /^("([^"\\]|\\.)*"|[][{}:,]|[^][{}:,"]+)/)) {
        token = substr(json, 1, RLENGTH)
        json = substr(json, RLENGTH + 1)
        if (token == "}" || token == "]") depth--
        if (depth == 1 && token == ":") {
          name = text(piece)
          piece = ""
        } else if ((depth == 1 && token == ",") || (depth == 0 && piece != "")) {
          if (name in into) print "event " NR " has two values for " name
          into[order[++count] = name] = piece
          piece = ""
        } else if (depth > 0) piece = piece token
        if (token == "{" || token == "[") depth++
      }
      return count
    }
    function text(json,    plain, at, code) {
      json = substr(json, 2, length(json) - 2)
      for (; (at = index(json, "\\")) > 0; json = substr(json, at + 2)) {
        code = substr(json, at + 1, 1)
        plain = plain substr(json, 1, at - 1) (code == "n" ? "\n" : code == "t" ? "\t" : code == "r" ? "\r" : code)
      }
      return plain json
    }
    function save(suffix, bytes,    path) {
      path = ENVIRON["work"] "/signatures/" NR suffix
      printf "%s", bytes >path
      close(path)
    }
    function content(    i, json, own) {
      for (i = 1; i <= by_count; i++) {
        if (by_order[i] != "signature") own = own ",\"" by_order[i] "\":" by[by_order[i]]
      }
      for (i = 1; i <= event_count; i++) {
        if (event_order[i] ~ /^(seq|time|actor|type|v|lane|phase|step)$/) continue
        json = json ",\"" event_order[i] "\":" (event_order[i] == "by" ? "{" substr(own, 2) "}" : event[event_order[i]])
      }
      return "{" substr(json, 2) "}"
    }
    function decide(    person, statement) {
      by_count = members(event["by"], by, by_order)
      person = text(by["person"])
      if (person == "" && by["signature"] == "" && type ~ /^(run.started|abort.requested)$/) return
      if (!(person in people)) return "was decided by someone who was not an owner on record"
      members(people[person], identity)
      if (by["key"] != identity["key"]) return "is not signed with the key on record for " by["person"]
      if (by["key"] == "" && by["signature"] != "") return "has a signature, but no key"
      if (by["key"] == "" && roster["signatures_required"] == "true") return "is unsigned, though signatures are required"
      print NR, (by["key"] == "" ? "unsigned" : "signed"), type, event["phase"], "by", by["person"] >decisions
      if (by["key"] == "") return
      if (!(text(by["head"]) in heads)) return "was signed at a head that the log no longer has: it was rewritten"
      statement = "migrate decision 1\nmigration: " migration "\naction: " type "\nphase: " text(event["phase"]) \
        "\nstep: " text(event["step"]) "\ndigest: " text(event["digest"]) "\nperson: " person \
        "\nhead: " text(by["head"]) "\n"
      save(".preamble", statement)
      save(".content", content())
      save(".sig", text(by["signature"]))
      save(".signer", "signer " text(by["key"]) "\n")
      if (seen[statement content()]++) return "replays the signature of an earlier event"
    }
    BEGIN {
      decisions = ENVIRON["work"] "/decisions"
      printf "" >decisions
      for (i = 0; i < 64; i++) hash = hash "0"
    }
    {
      heads[hash] = 1
      getline hash <"hashes.txt"
      if (!match($0, /^[{]"seq":[0-9]+,"time":"[^"\\]*","actor":"([^"\\]|\\.)*","type":"[a-z.]+"/)) {
        print "line " NR " of events.jsonl is not an event"
        next
      }
      type = substr($0, 1, RLENGTH - 1)
      sub(/.*"/, "", type)
      if (type ~ /^(attempt|check|command|contact|gate|hosts|items?|names|phase|steps?|expect)\.|^(refused|noted|(run|rollback)\.ended)$/) next
      event_count = members($0, event, event_order)
      if (type == "migration.opened") migration = text(event["name"]) " " text(event["id"])
      else if (type == "owners.recorded") {
        members(event["roster"], roster)
        members(roster["people"], people)
      } else if ((fault = decide()) != "") print "event " NR " " fault
    }
  ' events.jsonl || echo "the decisions cannot be read"
}

check_signatures() {
  derive_signatures
  for preamble in "$work"/signatures/*.preamble; do
    [ -f "$preamble" ] || continue
    own=${preamble%.preamble}
    number=${own##*/}
    { cat "$preamble" && echo "content: $(sha256sum <"$own.content" | cut -c1-64)"; } >"$own.statement"
    ssh-keygen -Y verify -n migrate -I signer -f "$own.signer" -s "$own.sig" <"$own.statement" >/dev/null 2>&1 ||
      echo "the signature of event $number does not cover this decision, phase and migration"
    for file in "$number.statement" "$number.sig" "$number.signer"; do
      cmp -s "$work/signatures/$file" "signatures/$file" || echo "signatures/$file is not what event $number says"
    done
  done
  for file in signatures/*; do
    [ ! -e "$file" ] || [ -f "$work/$file" ] || printf '%s belongs to no signed event\n' "$file"
  done
}

# Names in a bundle are data, and must not act on the terminal.
as_text() { tr -c '\n\40-\176' '?'; }

faults=$(check_files && check_chain && check_evidence && check_signatures || echo "the checks did not finish")
if [ -n "$faults" ]; then
  printf '%s\n' "$faults" | as_text | awk 'NR <= 40; END { if (NR > 40) print "and " NR - 40 " more" }' >&2
  give_up "the bundle is NOT sound"
fi
while read -r number signed what; do
  key=
  [ "$signed" = unsigned ] || key=" with $(cut -d ' ' -f 2- "signatures/$number.signer" | ssh-keygen -lf - | cut -d ' ' -f 2)"
  printf 'event %s: %s, %s%s\n' "$number" "$what" "$signed" "$key"
done <"$work/decisions" | tr -s ' ' | as_text
read -r count head <HEAD
echo "the bundle is sound: $count events"
echo "head $head"
[ -n "$wanted" ] || echo "Compare the head with one noted elsewhere: whoever can write the log can cut it short."
