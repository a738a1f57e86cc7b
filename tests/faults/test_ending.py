"""`abort` and time-outs end all that a command started and nothing else, or say what still runs."""

import ctypes
import os
import re
import shutil
import signal
import struct
import subprocess
import threading
import unittest
from pathlib import Path

from faults.accounts import AccountsTest, as_user
from faults.harness import WHOLE_OUTPUT, FaultTest, counted, held
from support import binary
from support.sshd import Sshd, enter_namespace, processes, sh, wait_until

ABORT = ("abort", "--reason", "wrong night")
ESCAPES = """
escape() { name=$1; shift; exec "$@" sh -c 'echo $$ >"$0"; exec sleep 600' "$WORK/child.$name"; }
(escape daemon setsid >/dev/null 2>&1 &)
(escape cleared setsid env -i &)
escape stubborn setsid env -i --ignore-signal=TERM >/dev/null 2>&1 &
"""


def after(first, step):
    return {**step, "run": first + "\n" + step["run"]}


def children_of(site, count):
    def found():
        return {int(text) for path in site.work.glob("child.*") if (text := path.read_text())}

    wait_until(lambda: len(found()) == count, "the command's children")
    return found()


class Abort(FaultTest):
    def test_it_ends_what_left_the_session_but_not_an_earlier_steps_daemon(self):
        site = self.make_site(1)
        daemon = {"id": "daemon", "run": 'setsid sleep 600 & echo $! >"$WORK/daemon"'}
        site.write_runbook([daemon, after(ESCAPES, held("change"))])
        controller = self.start_held()
        children = children_of(site, 3)
        self.migrate(*ABORT)
        self.assertFalse(children & set(processes()))
        self.assertIn(int((site.work / "daemon").read_text()), processes())
        self.ends(controller, 1)

    def test_it_spares_a_job_that_was_only_given_the_environment(self):
        site = self.make_site(1)
        site.write_runbook([after('printf %s "$MIGRATE_CLAIM" >"$WORK/mark"', held("change"))])
        self.start_held().kill()
        # As slurmstepd starts a job.
        job = 'MIGRATE_CLAIM=$(cat mark) sh -c \'echo $$ >child.job; exec sleep 600\'; :'
        scheduler = subprocess.Popen(["sh", "-c", job], cwd=site.work, start_new_session=True)
        self.addCleanup(scheduler.wait)
        self.addCleanup(os.killpg, scheduler.pid, signal.SIGKILL)
        jobs = children_of(site, 1)
        self.migrate(*ABORT)
        self.assertLessEqual(jobs, set(processes()))

    def test_it_works_beside_a_suspended_run(self):
        self.make_site(2).write_runbook([held("change"), counted("next")])
        controller = self.start_held()
        self.suspend(controller)
        self.assertIn("suspended", self.migrate(*ABORT))
        self.assertFalse(set(self.held_pids()) & set(processes()))
        controller.process.send_signal(signal.SIGCONT)
        self.assertIn("aborted", self.ends(controller, 1))
        self.assert_ran("next", 0)

    def test_it_ends_what_an_exec_left_behind_but_not_a_namesakes_command(self):
        site = self.make_site(1)
        site.write_runbook([held("change", effect="read")])
        namesake = site.path / "namesake"
        shutil.copytree(site.folder, namesake)
        theirs = subprocess.Popen(binary.command("run", "phase1", folder=namesake), stdout=subprocess.DEVNULL)
        self.addCleanup(theirs.wait)
        self.addCleanup(theirs.kill)
        wait_until(self.held_pids, "the other migration's step")
        controller = self.start("exec", "nodes", "--", f"echo $$ >{site.work}/child.exec; sleep 600")
        ours = children_of(site, 1)
        controller.kill()
        self.assertIn("Ended commands on n0001", self.migrate(*ABORT))
        self.assertFalse(ours & set(processes()))
        self.assertLessEqual(set(self.held_pids()), set(processes()))

        # Nor does the other migration's read hold up this one's.
        controller = self.start("run", "phase1")
        wait_until(lambda: (site.work / "change.n0001").read_text() == "x\nx\n", "both reads to run")
        self.release()
        self.ends(controller)
        self.assertEqual(theirs.wait(), 0)

    def test_it_stops_the_commands_even_if_it_cannot_record_that(self):
        site = self.make_site(1)
        site.write_runbook([held("change")])
        self.start_held().kill()
        state = site.folder / ".migrate"
        sh(f"mount --bind -o ro {state} {state}")
        self.addCleanup(sh, f"umount -l {state}")
        self.assertIn("not on record", self.migrate(*ABORT, code=5))
        self.assertFalse(set(self.held_pids()) & set(processes()))


class RootChildren(AccountsTest):
    def site_with_a_program(self, **team):
        """Gives the program, which starts a daemon and waits for it, unless it has an argument."""
        site = self.make_team(**team)
        program = site.path / "daemonize"
        program.write_text(f'#!/bin/sh\nsetsid sleep 600 & echo $! >{site.work}/child.root\n[ "$1" ] || wait\n')
        program.chmod(0o755)
        return program

    def test_abort_ends_what_a_script_started_with_its_own_sudo(self):
        program = self.site_with_a_program()
        self.write_runbook([after(f"sudo -n {program} detach", held("change"))])
        controller = self.start_held(**as_user("ana"))
        children = children_of(self.site, 1)
        self.migrate(*ABORT, **as_user("ana"))
        self.assertFalse(children & set(processes()))
        self.ends(controller, 1)

    def test_what_cannot_be_ended_is_named_and_holds_back_the_next_attempt(self):
        program = self.site_with_a_program(sudo=(), sudoers="ana ALL=(ALL) NOPASSWD: /var/tmp/*/daemonize")
        self.write_runbook([after(f"sudo -n {program} &", held("change", effect="idempotent"))])
        controller = self.start_held(**as_user("ana"))
        (child,) = children_of(self.site, 1)
        controller.kill()
        self.assertIn(f"sleep (process {child}, of root)", self.migrate(*ABORT, code=4, **as_user("ana")))
        self.assertEqual(self.states_of("change"), {"unknown"})
        self.assert_ran("change")
        os.kill(child, signal.SIGKILL)
        self.assertIn("nothing is running", self.migrate(*ABORT, **as_user("ana")))


class Liveness(FaultTest):
    def journal(self):
        return "".join(path.read_text() for path in self.site.spool.glob("*/*/change-*") if "." not in path.name)

    def daemon_in_session(self, session):
        """A stranger's daemon, whose session has that id and has lost its leader."""
        daemons = {}

        def got_the_id():
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(session - 1))
            leader = subprocess.Popen(["sh", "-c", "sleep 600 >/dev/null & echo $!"], stdout=subprocess.PIPE,
                                      start_new_session=True)
            daemons[leader.pid] = int(leader.communicate()[0])
            self.addCleanup(os.kill, daemons[leader.pid], signal.SIGKILL)
            return leader.pid == session

        wait_until(got_the_id, f"process id {session}")
        return daemons[session]

    def await_ids_free(self):
        """Gives the session's id, once no process has it, and a new one could not be taken for its leader."""
        session, start = map(int, re.findall(r"^run \S+ (\d+) (\d+)", self.journal(), re.M)[-1])
        wait_until(lambda: str(session) not in sh("cut -d' ' -f6 /proc/[0-9]*/stat 2>/dev/null || :").split() and
                   int(sh("cut -d' ' -f22 /proc/self/stat")) > start, "the session to empty")
        return session

    def test_a_reused_session_id_is_neither_running_nor_signalled(self):
        self.make_site(1).write_runbook([held("change", effect="idempotent")])
        controller = self.start_held()
        self.migrate(*ABORT)
        self.ends(controller, 1)
        strangers = {self.daemon_in_session(self.await_ids_free())}

        # The second attempt loses its supervisor, so its end is never recorded.
        (self.site.work / "pid.n0001").unlink()
        self.start_held().kill()
        os.kill(int(re.findall(r"^claim \S+ \S+ (\d+)", self.journal(), re.M)[-1]), signal.SIGKILL)
        os.killpg(self.held_pids()[0], signal.SIGKILL)
        strangers.add(self.daemon_in_session(self.await_ids_free()))
        self.migrate(*ABORT)
        self.release()
        self.migrate("run", "phase1")
        self.assert_ran("change", 3)
        self.assertLessEqual(strangers, set(processes()))

    def test_a_command_in_another_pid_namespace_is_waited_for_and_never_signalled(self):
        site = self.make_site(1, prefix=["unshare", "--pid", "--mount-proc", "--kill-child"])
        site.write_runbook([held("change")], WHOLE_OUTPUT)
        self.start_held().kill()
        site.configure_ssh("Port 2222")
        with site.known_hosts.open("a") as known:
            known.write(f"[{site.hosts['n0001']}]:2222 {(site.path / 'host_key.pub').read_text()}")
        site.servers.append(Sshd(site, 2222))
        self.assertIn("another PID namespace", self.migrate(*ABORT, code=4))
        controller = self.start("resume")
        wait_until(lambda: "flock" in {name for name, _ in processes().values()}, "the run to attach")
        self.release()
        self.ends(controller)
        self.assert_ran("change")


class DeadMount:
    """A file system that takes requests and answers none. Whoever touches it cannot be killed."""

    def __init__(self, path):
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.path = bytes(path)
        self.libc = ctypes.CDLL(None)
        options = f"fd={self.device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
        if self.libc.mount(b"dead", self.path, b"fuse", 0, options.encode()) != 0:
            raise PermissionError("cannot mount")
        (request,) = struct.unpack_from("<Q", os.read(self.device, 1 << 21), 8)
        os.write(self.device, struct.pack("<IiQIIIIHHI", 80, 0, request, 7, 26, 0, 0, 0, 0, 4096).ljust(80, b"\0"))
        self.reader = threading.Thread(target=self.swallow)
        self.reader.start()

    def swallow(self):
        try:
            while os.read(self.device, 1 << 21):
                pass
        except OSError:
            os.close(self.device)

    def close(self):
        force_and_detach = 3
        self.libc.umount2(self.path, force_and_detach)
        self.reader.join()


class Deadlines(FaultTest):
    def test_a_command_in_uninterruptible_sleep_holds_up_only_its_own_host(self):
        self.needs_root("mount a file system")
        site = self.make_site(2)
        (site.work / "dead").mkdir()
        try:
            mount = DeadMount(site.work / "dead")
        except OSError as error:
            self.skipTest(f"this machine has no FUSE: {error}")
        hang = 'test "$MIGRATE_HOST" = n0002 || test -e "$WORK/go" || exec stat "$WORK/dead/x"'
        site.write_runbook([{"id": "smi", "effect": "read", "timeout": "10s", "run": hang}])
        try:
            self.assertRegex(self.migrate("run", "phase1", code=1), r"stat \(process \d+, in uninterruptible sleep\)")
            self.assertEqual(self.states_of("smi"), {"ok", "unknown"})
        finally:
            mount.close()
        self.release()
        self.assertIn("timed out", self.migrate("run", "phase1", code=1))
        self.migrate("run", "phase1")

    def test_an_exported_tmout_kills_nothing(self):
        site = self.make_site(1)
        sh("mkdir bin && ln -s /bin/bash bin/sh", cwd=site.work)
        site.write_inventory("ansible_connection=local")
        script = '(sleep 2; echo before; echo after) | while read -r line; do echo "$line"; done'
        site.write_runbook([{"id": "change", "env": {"T": "${{ secrets.t }}"}, "run": script}], WHOLE_OUTPUT,
                           secrets={"t": {"env": "TOKEN"}})
        hardened = {"TMOUT": "1", "TOKEN": "made-up", "PATH": f"{site.work}/bin:{os.environ['PATH']}"}
        self.migrate("run", "phase1", env={**os.environ, **hardened})


class DeletedLock(FaultTest):
    def test_a_run_alone_goes_on(self):
        self.make_site(1).write_runbook([held("change"), counted("next")])
        controller = self.start_held()
        (self.site.folder / ".migrate/lock").unlink()
        self.release()
        self.ends(controller)

    def test_the_first_run_gives_way_to_a_second(self):
        for second_ends_first in (False, True):
            self.make_site(2).write_runbook([held("change"), counted("next")])
            first = self.start_held()
            self.suspend(first)
            (self.site.folder / ".migrate/lock").unlink()
            second = self.start("run", "phase1")
            wait_until(lambda: self.site.sshd.log.read_text().count("Accepted") >= 4, "the second run to connect")
            if second_ends_first:
                self.release()
                self.ends(second)
            first.process.send_signal(signal.SIGCONT)
            self.assertIn("deleted", self.ends(first, 5))
            self.release()
            self.ends(second)
            self.assert_ran("change")
            self.assert_ran("next")
            self.migrate("audit", "verify")
            self.doCleanups()


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
