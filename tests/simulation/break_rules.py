"""Breaks one rule of the engine at a time, in a copy of its file, and requires that the simulation objects.

usage: break_rules.py BUILD_FOLDER
"""

import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 3000
TEAM = ("--team",)
PATIENCE_SECONDS = 900


class Break(NamedTuple):
    what: str
    checker: str
    file: str
    sound: str
    broken: str
    options: tuple = ()


BREAKS = [
    Break("The next run repeats a change whose outcome is unknown", "at most once", "run/step_runner.cpp",
          "needs_asking(step_, progress) && !(failed && run_.retry_failed)",
          "needs_asking(step_, progress) && failed && !run_.retry_failed"),
    Break("Claims are not exclusive, so a restored log is not stopped", "at most once", "run/claims.cpp",
          ".exclusive = command.effect == Effect::change && lane == Lane::live", ".exclusive = false"),
    Break("A service is sent without its intent", "intent first", "run/attempt.cpp",
          "record(intent);", "if (!intent.service) record(intent);"),
    Break("A missing value passes", "proof", "gate/compare.cpp",
          "worsen(judgement, Verdict::missing, missing->reason)", "void()"),
    Break("An attestation never goes stale", "proof", "gate/gate.cpp",
          "current ? Verdict::pass : Verdict::stale", "Verdict::pass"),
    Break("A rejection does not hold the gate", "proof", "replay/apply_phases.cpp",
          "rejection = {dated(rejected), during_a_run || rejection.stops_changes};", "sign_off().rejections.clear();"),
    Break("`max_failures` and a failed batch stop nothing", "order", "run/step_runner.cpp",
          "if (!begun && too_many_failures()) return Turn::halted;", ""),
    Break("A rollback takes the first step first", "rollback", "run/rollback_scope.cpp",
          "std::ranges::reverse(changes);", ""),
    Break("A renamed host is taken for a new one", "at most once", "readiness/moved_hosts.cpp",
          "matcher.match_by_address();", "return matcher.take();"),
    Break("Another machine inherits the results of a host's name", "proof", "readiness/moved_hosts.cpp",
          "matcher.doubt_the_rest();", ""),
    Break("A step inherits the results of a removed one's id", "proof", "plan/step_view.cpp",
          "return !is_same_work(before, now) && any_host(record, has_result);", "return false;"),
    Break("A rejection is not seen once a step has begun", "permission", "readiness/start_check.cpp",
          "std::exchange(asked_at_, situation_.state.last_decision) != situation_.state.last_decision",
          "!std::exchange(asked_at_, 0)"),
    Break("A new link carries a change that has lost its permission", "permission", "run/attempt.cpp",
          "shared_.dispatcher.withhold(task.claim);", ";"),
    Break("A run goes on by files that have been edited", "order", "run/engine.cpp",
          "run_.files_edited = order_.mode == RunMode::run;", ""),
    Break("Each account has claims of its own", "at most once", "run/attempt.cpp",
          "claim_for(situation().state, id_, command, settings.token, settings.lane)",
          "[&] { auto own = claim_for(situation().state, id_, command, settings.token, settings.lane); "
          "own.slot += identity.spool; return own; }()"),
    Break("A run does not take its phase's `locks`", "locks", "run/lock_needs.cpp",
          "return {.phases = {order.phase}, .named = phase->phase.locks};", "return {.phases = {order.phase}};", TEAM),
    Break("A lock is free once its run has died, though its commands live", "locks", "readiness/side_by_side.cpp",
          "if (rival == own.end()) continue;", "continue;", TEAM),
    Break("An item that is out of reach does not count toward `parallel`", "parallel", "run/group_runner.cpp",
          "if (*ending == ItemLane::Ending::in_doubt) in_doubt_.insert(item);", "", TEAM),
    Break("A step takes one item more than its `parallel`", "parallel", "run/step_runner.cpp",
          "track.running.size() + track.delayed < at_a_time", "track.running.size() < at_a_time + !step_.step.group",
          TEAM),
    Break("A wave does not wait for the one before it", "waves", "readiness/other_waves.cpp",
          "if (state.phase(earlier->id()).passed()) continue;", "continue;", TEAM),
    Break("A rollback takes in another wave", "waves", "run/rollback_scope.cpp",
          "Names phases{phase.id()};",
          "Names phases{phase.id()}; for (auto* other : phase.waits_for) phases.push_back(other->id());", TEAM),
    Break("A new list forgets the items that were changed", "lists", "readiness/listing.cpp",
          "if (!lists.contains(source.metric)) return {};", "return {};", TEAM),
    Break("An item is undone though an outcome is unknown", "failed items", "run/item_lane.cpp",
          "item_.is_placeholder() || any_result(state(), group_.steps, item_.key, is_unknown)",
          "item_.is_placeholder()", TEAM),
    Break("A failed item starts afresh unasked", "at most once", "run/item_lane.cpp",
          "const bool may_retry = run_.retry_failed ||", "const bool may_retry = true ||", TEAM),
    Break("`leave_behind` has no limit", "failed items", "run/group_runner.cpp",
          "if (failed.size() + left_by_rule() > share_of(*group().leave_behind, listed_)) return;", "", TEAM),
    Break("A new round uses the claims of the last", "claims", "run/claims.cpp",
          "!state.rounds.empty() && lane == Lane::live", "false", TEAM),
]


def link_command(build):
    commands = subprocess.check_output(["ninja", "-C", build, "-t", "commands", "simulate"], text=True)
    return shlex.split(commands.splitlines()[-1].split("&&")[1])


def first_objection(command, checker):
    """The first seed on which the checker objects; 0 if it never does."""
    with subprocess.Popen(["timeout", str(PATIENCE_SECONDS), *command], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as run:
        for line in run.stdout:
            if caught := re.match(rf"seed (\d+): {checker}:", line):
                run.terminate()  # `timeout` passes that on
                return int(caught[1])
    return 0


def seed_that_catches(rule, build):
    source = (ROOT / "orchestrator/engine" / rule.file).read_text()
    if source.count(rule.sound) != 1:
        sys.exit(f"{rule.file} no longer holds `{rule.sound}` once; update BREAKS in {__file__}")
    with tempfile.TemporaryDirectory() as folder:
        copy, program = Path(folder) / "broken.cpp", Path(folder) / "simulate"
        copy.write_text(source.replace(rule.sound, rule.broken))
        compiler, *words = link_command(build)
        words[words.index("-o") + 1] = program
        # Coming first, the copy keeps the linker from taking the sound file out of the library.
        subprocess.run([compiler, "-std=c++20", "-w", f"-I{ROOT}", "-Igenerated", copy, *words], cwd=build, check=True)
        return first_objection([program, *rule.options, "--seeds", str(SEEDS)], rule.checker)


def main():
    with ThreadPoolExecutor(2) as pool:
        seeds = list(pool.map(lambda rule: seed_that_catches(rule, sys.argv[1]), BREAKS))
    print("| The break | Caught by | First on seed |\n|---|---|---|")
    for rule, seed in zip(BREAKS, seeds):
        print(f"| {rule.what} | {rule.checker} | {seed or 'never'} |")
    return 0 if all(seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
