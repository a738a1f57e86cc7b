"""slurm.checkpoint, slurm.hold, slurm.drain and slurm.ready against real Slurm, on jobs that are easy to lose."""

import json
import os
import re
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.lab import DEADLINE, Lab, needs_site

FAILED = 1
STAND_IN = (Path(__file__).parent / "jobs/stand_in_trainer.py").read_text()
TRAIN = "/usr/bin/python3 trainer.py"
SITE = os.geteuid() == 0
lab = None


def setUpModule():
    global lab
    lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=SITE).up()
    unittest.addModuleCleanup(lab.down)
    # On a busy machine, the site's few seconds can pass between two looks at a job that has quit.
    configure("slurm.conf", remembering_jobs_for(300))


def slurm(command):
    return lab.on("cloudlogin", command).stdout.strip()


def configure(file, change):
    """Changes one of Slurm's files, and gives its earlier text."""
    path = Path(slurm("printenv SLURM_CONF")).with_name(file)
    earlier = path.read_text()
    path.write_text(change(earlier))
    slurm("scontrol reconfigure")
    return earlier


def remembering_jobs_for(seconds):
    return lambda text: re.sub(r"(?m)^MinJobAge=.*\n", "", text) + f"MinJobAge={seconds}\n"


def wait_until(what, holds):
    deadline = time.monotonic() + DEADLINE / 2
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}:\n{slurm('squeue --states=all')}")
        time.sleep(0.25)


def side_by_side(check, cases):
    """Most of a case's time goes in waiting for Slurm, so independent ones run at once."""
    with ThreadPoolExecutor(len(cases)) as pool:
        for done in [pool.submit(check, *case) for case in cases]:
            done.result()


class Job:
    """A batch job in a folder of its own. In a site, its owner is another user than the operator."""

    def __init__(self, name, script, options="", user="ana"):
        self.name = name
        self.folder = lab.home("cloud", user) / name
        as_owner = {"user": user} if SITE else {}
        lab.on("cloudlogin", f"mkdir -p {self.folder}", **as_owner)
        (self.folder / "trainer.py").write_text(STAND_IN)
        (self.folder / "job.sh").write_text(f"#!/bin/bash\n{script}\n")
        submit = f"cd {self.folder} && sbatch --parsable --job-name={name} {options} job.sh"
        self.id = lab.on("cloudlogin", submit, **as_owner).stdout.split()[-1]

    def show(self, fields):
        return slurm(f"squeue --noheader --array --name={self.name} --sort=i --Format={fields}").split()

    def states(self):
        return self.show("State")

    def task_states(self):
        return sorted(slurm(f"squeue --noheader --array --name={self.name} --format='%K %T'").splitlines())

    def last_step_at(self, progress_file="step-of-0"):
        path = self.folder / progress_file
        return path.stat().st_mtime_ns if path.exists() else None

    def await_training(self, *progress_files):
        """Waits for a further step in each of the files in which the ranks note theirs."""
        for name in progress_files or ["step-of-0"]:
            before = self.last_step_at(name)
            wait_until(f"{self.name} trains", lambda: self.last_step_at(name) != before)
        return self

    def await_forgotten(self):
        wait_until(f"Slurm forgets {self.name}", lambda: not slurm(f"squeue -h --states=all --name={self.name}"))

    def checkpoint(self, pattern="step-*.safetensors", **more):
        settings = {"job": self.name, "checkpoint": f"{self.folder}/{pattern}", "settle": "500ms", "wait": "4m"}
        return step(f"save-{self.name}", "slurm.checkpoint", **{**settings, **more})

    def hold(self, **more):
        return step(f"hold-{self.name}", "slurm.hold", job_id=f"${{{{ steps.save-{self.name}.job_id }}}}", **more)


def step(name, kind, **settings):
    return {"id": name, "hosts": "cloud_login", "sudo": True, "uses": kind, "with": settings}


def drain(**settings):
    return step("drain", "slurm.drain", **{"wait": "4m", **settings})


def pause_at(path):
    """A step that fails until the file exists, in place of a slow verification."""
    return {"id": "verify", "hosts": "cloud_login", "effect": "read", "sudo": True, "run": f"test -e {path}"}


class Migration:
    def __init__(self, *steps):
        self.folder = lab.write_runbook("\n".join(f"- {json.dumps(one)}" for one in steps))

    def migrate(self, *words, expect=0):
        """Gives the output with its line breaks and indentation folded away."""
        done = lab.migrate(*words, folder=self.folder)
        if done.returncode != expect:
            raise AssertionError(f"migrate {' '.join(words)} exited {done.returncode}, not {expect}:\n{done.stdout}")
        return " ".join(done.stdout.split())

    def run(self, *words, expect=0):
        return self.migrate("run", "phase1", *words, expect=expect)

    def roll_back(self, *words, expect=0):
        return self.migrate("rollback", "phase1", "--reason", "back", *words, expect=expect)

    def bring_back(self, *jobs):
        """Rolls back, which must not end before each job has trained a step."""
        stopped = [job.last_step_at() for job in jobs]
        said = self.roll_back()
        for job, when in zip(jobs, stopped):
            if job.last_step_at() == when:
                raise AssertionError(f"the rollback has no proof that {job.name} trains: {said}")
        return said


def alone(test):
    """Marks a test that closes or reconfigures the cluster. The others run side by side, after those."""
    test.alone = True
    return test


class SideBySide(unittest.TestSuite):
    def run(self, result):
        for test in self:
            test.shares_the_cluster = True
        side_by_side(lambda test: test(result), [[test] for test in self])
        return result


def load_tests(_loader, classes, _pattern):
    tests = [test for one_class in classes for test in one_class]
    first = [test for test in tests if hasattr(getattr(test, test.id().split(".")[-1]), "alone")]
    return unittest.TestSuite([*first, SideBySide(test for test in tests if test not in first)] if first else tests)


class InLab(unittest.TestCase):
    shares_the_cluster = False

    def configure(self, file, change):
        earlier = configure(file, change)
        self.addCleanup(configure, file, lambda _: earlier)

    def tearDown(self):
        if self.shares_the_cluster:
            return
        slurm("squeue --noheader --format=%F | sort -u | xargs -r scancel")
        slurm("scontrol --oneliner show reservation | grep -o '^ReservationName=[^ ]*' | xargs -r -n 1 scontrol delete")
        slurm("scontrol update PartitionName=train State=UP")
        wait_until("the queue is empty", lambda: not slurm("squeue --noheader"))


class SlurmTraps(InLab):
    """Jobs on which the obvious Slurm command does nothing, or does harm."""

    def test_the_signal_passes_shells_by_and_even_a_no_requeue_job_is_held_and_released(self):
        bare = Job("bare", f"{TRAIN}; echo", "--no-requeue")
        wrapped = Job("wrapped", f"srun bash -c '{TRAIN}; echo'", user="ben")
        for job in (bare, wrapped):
            job.await_training()
        self.assertIn("has no srun step", Migration(bare.checkpoint(deliver="steps")).run(expect=FAILED))
        migration = Migration(bare.checkpoint(), wrapped.checkpoint(), bare.hold(), wrapped.hold())
        migration.run()
        self.assertEqual(bare.states() + wrapped.states(), ["PENDING", "PENDING"])
        migration.bring_back(bare, wrapped)
        self.assertEqual(bare.show("State,Requeue") + wrapped.states(), ["RUNNING", "0", "RUNNING"])

    def test_a_batch_script_that_traps_the_signal_gets_it(self):
        job = Job("trapping", f"{TRAIN} & trap 'kill -USR1 $!' USR1; while :; do wait; done").await_training()
        Migration(job.checkpoint(deliver="batch")).run()
        self.assertEqual(job.states(), ["RUNNING"])

    @alone
    def test_a_suspended_job_is_not_signalled_and_keeps_its_nodes_from_being_empty(self):
        job = Job("asleep", f"srun {TRAIN}").await_training()
        slurm(f"scontrol suspend {job.id}")
        self.assertIn("is SUSPENDED", Migration(job.checkpoint()).run(expect=FAILED))
        migration = Migration(drain(wait="0s"))
        self.assertIn("is SUSPENDED on cloud0", migration.run(expect=FAILED))
        migration.roll_back()
        self.assertNotRegex(slurm("sinfo --noheader --format='%a %T'"), r"down|drain|maint|\$")


class Signals(InLab):
    def test_only_the_ranks_get_the_signal(self):
        def check(name, script, ranks):
            job = Job(name, script).await_training(*(f"step-of-{rank}" for rank in ranks))
            Migration(job.checkpoint(signal="TERM")).run()
            wait_until(f"all ranks of {name} save", lambda: len(list(job.folder.glob("saved-by-*"))) == len(ranks))
            job.await_training()
            self.assertEqual(job.states(), ["RUNNING"], name)

        # Under Python 3.11, PyTorch 1.13 fails on the defaults of --redirects and --tee.
        torchrun = ("/usr/bin/python3 -m torch.distributed.run --rdzv_backend=c10d --rdzv_endpoint=127.0.0.1:0 "
                    "--redirects=2 --tee=2 --log_dir=torchrun")
        side_by_side(check, [
            ("spawned", f"srun {TRAIN} --signal TERM --spawn 2", [0, 1]),
            ("forkserver", f"srun {TRAIN} --signal TERM --loader forkserver", [0]),
            ("launched", f"srun env -u LD_PRELOAD {torchrun} --nproc_per_node=2 trainer.py --signal TERM", [0, 1])])

    def test_no_process_is_signalled_unless_every_rank_catches_it(self):
        def check(name, script, options, cause):
            job = Job(name, script, options).await_training("step-of-0", *(["step-of-1"] if options else []))
            migration = Migration(job.checkpoint(signal="TERM"))
            self.assertIn(cause, migration.run(expect=FAILED))
            migration.roll_back()
            job.await_training()
            self.assertEqual((job.states(), list(job.folder.glob("saved-by-*"))), (["RUNNING"], []), name)

        by_node = f"srun bash -c '{TRAIN} --signal $([ $SLURM_PROCID = 0 ] && echo TERM || echo none)'"
        side_by_side(check, [
            ("deaf", f"srun {TRAIN} --signal none --loader fork", "", "ignores SIGTERM, and is left running"),
            ("half-deaf", by_node, "--nodes=2", "1 of its 2 ranks, on cloud02, cannot catch it")])


class Rollback(InLab):
    def test_whatever_a_job_does_after_saving_it_trains_again(self):
        def check(after, state):
            job = Job(after.replace("_", "-"), f"srun {TRAIN} --after {after}", "--no-requeue").await_training()
            migration = Migration(job.checkpoint(after=after))
            migration.run()
            self.assertEqual(job.states(), [state], after)
            migration.bring_back(job)
            self.assertEqual(job.show("State,Requeue"), ["RUNNING", "0"], after)

        side_by_side(check, [("waits", "RUNNING"), ("goes_on", "SUSPENDED"), ("quits", "PENDING"),
                             ("requeues", "PENDING")])

    @needs_site
    @alone
    def test_a_job_that_slurm_has_forgotten_is_submitted_again_once_and_its_dependent_waits_for_it(self):
        self.configure("slurm.conf", remembering_jobs_for(2))
        job = Job("forgotten", f"srun {TRAIN} --after quits --linger go").await_training()
        dependent = Job("evaluation", "touch ran", f"--dependency=afterok:{job.id}")
        migration = Migration(drain(keep=[job.name]), job.checkpoint(), pause_at(job.folder / "go"),
                              job.hold(allow_gone=True))
        migration.run(expect=FAILED)
        (job.folder / "go").touch()
        job.await_forgotten()
        migration.run()
        migration.bring_back(job)
        new_id, user, state = job.show("JobID,UserName,State")
        self.assertEqual((user, state), ("ana", "RUNNING"))
        self.assertEqual(dependent.show("Dependency:60"), [f"afterok:{new_id}(unfulfilled)"])
        self.assertNotEqual(dependent.show("PriorityLong"), ["0"])
        self.assertFalse((dependent.folder / "ran").exists())

    @alone
    def test_a_rollback_names_the_jobs_that_crash_and_the_next_has_them_training(self):
        jobs = [Job(name, f"srun {TRAIN} --after quits", options)
                for name, options in [("requeued", ""), ("resubmitted", "--no-requeue"), ("by-hand", "")]]
        stopping = [job.await_training().checkpoint(after="quits") for job in jobs]
        migration = Migration(drain(keep=[job.name for job in jobs]), *stopping)
        migration.run()
        for job in jobs:
            (job.folder / "cannot-start").touch()
        said = migration.roll_back(expect=FAILED)
        for job in jobs:
            self.assertRegex(said, rf"job {job.id} \({job.name}\) of \w+ is not training again")
            (job.folder / "cannot-start").unlink()
        self.assertEqual(slurm("sinfo --noheader --format=%a"), "up")
        by_hand = Job("by-hand", f"srun {TRAIN} --after quits")
        self.assertIn(f"job {by_hand.id} is taken to carry it on", migration.bring_back(*jobs))
        self.assertEqual([job.states() for job in jobs], [["RUNNING"]] * 3)

    def test_a_job_that_dies_just_after_its_first_step_fails_the_rollback(self):
        job = Job("short-lived", f"srun {TRAIN} --after quits").await_training()
        migration = Migration(job.checkpoint(after="quits"))
        migration.run()
        (job.folder / "cannot-go-on").touch()
        self.assertRegex(migration.roll_back(expect=FAILED), r"\(short-lived\) of \w+ is not training again")

    def test_a_log_of_no_known_form_proves_training_by_its_losses(self):
        reworded = "while read -r _ step _; do echo \"[$step] loss 2.${step%/}\"; done"
        job = Job("own-form", f"srun {TRAIN} | {reworded}").await_training()
        log = job.folder / f"slurm-{job.id}.out"
        wait_until("it has logged some losses", lambda: log.read_text().count("loss") > 3)
        migration = Migration(job.checkpoint(), job.hold())
        migration.run()
        migration.bring_back(job)

    @needs_site
    @alone
    def test_jobs_that_their_owners_cancel_stay_so_and_the_others_train(self):
        cancelled, wanted = (Job(name, f"srun {TRAIN} --after quits") for name in ("unwanted", "wanted"))
        dependent = Job("unwanted-later", "true", f"--dependency=afterok:{wanted.id}")
        jobs = [cancelled.await_training(), wanted.await_training()]
        migration = Migration(drain(keep=[job.name for job in jobs]), *(job.checkpoint(after="quits") for job in jobs))
        migration.run()
        lab.on("cloudlogin", f"scancel {cancelled.id} {dependent.id}", user="ana")
        said = migration.bring_back(wanted)
        self.assertIn("(unwanted) of ana was cancelled by its owner", said)
        self.assertRegex(said, r"\(unwanted-later\) of ana is (CANCELLED|gone)")
        self.assertEqual(cancelled.states() + dependent.states(), [])

    def test_the_last_save_of_a_job_that_quits_is_the_one_that_counts(self):
        save_again = "sleep 5; cp step-*.safetensors step-999999.safetensors"
        job = Job("twice", f"srun {TRAIN} --after quits; {save_again}").await_training()
        last = {"value": "path", "matches": "step-999999"}
        Migration({**job.checkpoint(after="quits"), "expect": [last]}).run()

    def test_a_job_without_a_handler_moves_at_its_next_save_or_loses_steps_that_are_shown(self):
        job = Job("periodic", f"srun {TRAIN} --signal none --save-at 1 --save-if save").await_training()
        job.await_training().await_training()
        self.assertRegex(Migration(job.checkpoint(save="newest", accept_lost_steps=0)).run(expect=FAILED),
                         r"would lose \d+ steps? since \S+/step-000001.safetensors")
        accepted = Migration(job.checkpoint(save="newest", accept_lost_steps=5000))
        self.assertRegex(accepted.run(), r"The move costs it \d+ steps since \S+/step-000001.safetensors")
        accepted.roll_back()

        migration = Migration(job.checkpoint(trainer="periodic"), job.hold())
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(migration.run)
            while not running.done():
                (job.folder / "save").touch()
                time.sleep(2)
        self.assertNotIn("step-000001", running.result())
        self.assertEqual(job.states(), ["PENDING"])
        migration.bring_back(job)


def two_components(train):
    return f"srun --het-group=0 env RANK=0 {train} &\nsrun --het-group=1 env RANK=1 {train} &\nwait"


class WholeJobs(InLab):
    def test_an_array_stops_and_starts_whole(self):
        job = Job("sweep", f"srun {TRAIN} --after quits --folder $SLURM_ARRAY_TASK_ID", "--array=0-2%2 --hold")
        # Slurm prefers the lowest task, which is the queued one here.
        slurm(f"scontrol release {job.id}_1,{job.id}_2")
        job.await_training("1/step-of-0", "2/step-of-0")
        slurm(f"scontrol release {job.id}_0")
        self.assertIn("is an array with 2 running tasks", Migration(job.checkpoint("*/step-*")).run(expect=FAILED))
        migration = Migration(job.checkpoint("%a/step-*.safetensors", after="quits"), job.hold())
        migration.run()
        self.assertEqual(job.show("State,PriorityLong"), ["PENDING", "0"] * 3)
        self.assertFalse((job.folder / "0").exists())
        migration.roll_back()
        self.assertEqual(job.task_states(), ["0 PENDING", "1 RUNNING", "2 RUNNING"])
        self.assertNotIn("0", job.show("PriorityLong"))

    @needs_site
    @alone
    def test_an_array_and_a_heterogeneous_job_that_slurm_has_forgotten_come_back_whole(self):
        def check(name, script, options, pattern, progress_files):
            job = Job(name, script, options).await_training(*progress_files)
            migration = Migration(job.checkpoint(pattern))
            migration.run()
            (job.folder / "go").touch()
            job.await_forgotten()
            migration.roll_back()
            self.assertEqual(job.states(), ["RUNNING"] * 2, name)
            job.await_training(*progress_files)

        self.configure("slurm.conf", remembering_jobs_for(2))
        train = f"{TRAIN} --after quits --linger go"
        side_by_side(check, [
            ("lost-sweep", f"srun {train} --folder $SLURM_ARRAY_TASK_ID", "--array=0-1", "%a/step-*.safetensors",
             ["0/step-of-0", "1/step-of-0"]),
            ("lost-mixed", two_components(train), ": --job-name=lost-mixed", "step-*.safetensors",
             ["step-of-0", "step-of-1"])])

    def test_one_task_stops_without_the_others(self):
        job = Job("pair", f"srun {TRAIN} --folder $SLURM_ARRAY_TASK_ID", "--array=0-1")
        job.await_training("0/step-of-0", "1/step-of-0")
        Migration(job.checkpoint("1/step-*.safetensors", job_id=f"{job.id}_1"), job.hold()).run()
        self.assertEqual(job.states(), ["RUNNING", "PENDING"])
        self.assertFalse((job.folder / "0/saved-by-0").exists())

    @alone
    def test_a_heterogeneous_job_stops_and_starts_whole(self):
        job = Job("mixed", two_components(TRAIN), "--no-requeue -w cloud01 : --job-name=mixed -w cloud02")
        job.await_training("step-of-0", "step-of-1")
        migration = Migration(drain(keep=[{"id": job.id}]), job.checkpoint(), job.hold())
        migration.run()
        self.assertTrue((job.folder / "saved-by-1").exists())
        self.assertEqual(job.show("State,PriorityLong"), ["PENDING", "0"] * 2)
        migration.bring_back(job)
        self.assertEqual(job.states(), ["RUNNING"] * 2)


class Closing(InLab):
    @alone
    def test_no_node_is_drained_and_a_stopped_job_gets_its_nodes_back_first(self):
        job = Job("big", f"srun {TRAIN}", "--nodes=2 --gres=gpu:8 --nice=1000").await_training()
        migration = Migration(drain(keep=[job.name]), job.checkpoint(), job.hold(),
                              step("empty", "slurm.drain", wait="4m"))
        migration.run()
        self.assertNotIn("DRAIN", slurm("scontrol show node"))
        rival = Job("rival", "sleep 3600", "--nodes=2 --gres=gpu:8", user="ben")
        migration.bring_back(job)
        self.assertEqual(job.states() + rival.states(), ["RUNNING", "PENDING"])

    @alone
    def test_a_throttled_arrays_stopped_task_gets_its_place_back(self):
        job = Job("throttled", f"srun {TRAIN} --after quits --folder $SLURM_ARRAY_TASK_ID", "--array=0-1%1 --hold")
        slurm(f"scontrol release {job.id}_1")
        job.await_training("1/step-of-0")
        slurm(f"scontrol release {job.id}_0")
        migration = Migration(drain(keep=[job.name]), job.checkpoint("%a/step-*.safetensors", after="quits"))
        migration.run()
        migration.roll_back()
        self.assertEqual(job.task_states(), ["0 PENDING", "1 RUNNING"])

    @alone
    def test_closing_can_be_narrowed_to_some_jobs_or_nodes_and_slurm_ready_opens_them(self):
        moving = Job("moving", f"srun {TRAIN}", "--nodelist=cloud01").await_training()
        staying = Job("staying", f"srun {TRAIN}", "--nodelist=cloud02", user="ben").await_training()
        by_job = Migration(drain(jobs=[moving.name]))
        by_job.run()
        late = Job("late", "sleep 3600", "--array=0-1 --nodelist=cloud01")
        Job("elsewhere", f"srun {TRAIN}", "--nodelist=cloud02").await_training()
        self.assertEqual(late.states() + staying.states(), ["PENDING", "PENDING", "RUNNING"])
        self.assertIn("(staying) of", Migration(drain(nodes="cloud02", wait="0s")).run(expect=FAILED))
        opening = Migration(step("open", "slurm.ready", nodes="cloud"))
        opening.run()
        wait_until("the late job starts", lambda: late.states() == ["RUNNING"] * 2)
        opening.roll_back()
        self.assertEqual(slurm("scontrol show reservation").count("ReservationName=migrate-"), 2)
        by_job.roll_back()
        self.assertEqual(slurm("scontrol show reservation").count("ReservationName=migrate-"), 1)

    @alone
    def test_a_cluster_that_would_power_the_nodes_down_is_not_closed(self):
        job = Job("elastic", f"srun {TRAIN}").await_training()
        self.configure("slurm.conf", lambda text: text + "SuspendProgram=/bin/true\nResumeProgram=/bin/true\n"
                                                         "SuspendTime=3600\n")
        self.assertIn("Slurm would power cloud0", Migration(drain(keep=[job.name])).run(expect=FAILED))
        self.assertEqual(slurm("sinfo --noheader --format=%a"), "up")
        self.configure("slurm.conf", lambda text: text + "SuspendExcNodes=cloud[01-02]\n")
        Migration(drain(keep=[job.name])).run()

    @alone
    def test_a_node_with_a_gpu_missing_does_not_stop_the_drain_and_stays_out_of_service(self):
        self.addCleanup(slurm, "scontrol update NodeName=cloud[01-02] State=RESUME || true")
        self.configure("gres.conf", lambda text: text.replace("0-7", "0-6"))
        wait_until("the nodes are invalid", lambda: slurm("sinfo --noheader --format=%T") == "inval")
        migration = Migration(drain())
        migration.run()
        migration.roll_back()
        self.assertEqual(slurm("sinfo --noheader --format='%a %T'"), "up inval")


if __name__ == "__main__":
    unittest.main()
