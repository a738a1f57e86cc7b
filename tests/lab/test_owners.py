"""The jobs' owners do not stand still during a move: they cancel, submit and crash. The shipped phases lose no job."""

import re
import unittest
from pathlib import Path

from support.lab import Lab, needs_site, wait_until
from support.move import BLOCKED, FAILED, WAITING, Move, owners_jobs

STAND_IN = (Path(__file__).parent / "jobs/stand_in_trainer.py").read_text()
CLOUD, COLO = "cloudlogin", "login01"
JOBS = [("ana", "llm", "signal: TERM, after: quits"), ("ben", "speech", "signal: TERM, after: quits")]
SETTINGS = """\
require_logs: true
job_defaults: {pattern: "*.safetensors", require: [model], start_wait: 4m}
queued: {move: true, owner: cho}
acceptance: {max_age: 1h}
"""


@needs_site
class Owners(unittest.TestCase):
    def setUp(self):
        self.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True).up()
        self.addCleanup(self.lab.down)
        self.move = Move(self.lab, owners_jobs(self.lab, JOBS) + SETTINGS)
        self.move.pass_phases_0_and_1()
        self.ids = {}
        for user, name, _ in JOBS:
            for side, host in [("colo", COLO), ("cloud", CLOUD)]:
                self.lab.on(host, f"mkdir -p {name}/checkpoints", user=user)
                self.lab.write(self.folder(side, user, name) / "trainer.py", STAND_IN, user)
                self.lab.write(self.folder(side, user, name) / "job.sh", "#!/bin/sh\n[ ! -e broken ] || exit 1\n"
                               "srun /usr/bin/python3 trainer.py --folder checkpoints --signal TERM --after quits "
                               "--save-if save\n", user)
            self.submit(CLOUD, user, name, f"--chdir={name} --comment='for the paper' {name}/job.sh")
            wait_until(f"{name} has begun", (self.folder("cloud", user, name) / "checkpoints/step-of-0").exists)
        self.submit(CLOUD, "ana", "evaluate", f"--dependency=afterok:{self.ids['llm']} --wrap true")
        self.submit(CLOUD, "cho", "sweep", "--array=1-5%2 --begin=now+1day --wrap true")
        self.submit(CLOUD, "cho", "unwanted", "--begin=now+1day --wrap true")
        self.move.migrate("run", "phase2")

    def folder(self, side, user, name):
        return self.lab.home(side, user) / name

    def submit(self, host, user, name, options):
        self.ids[name] = self.lab.on(host, f"sbatch --parsable --job-name={name} {options}", user=user).stdout.strip()

    def seals(self):
        return list((self.lab.path / "storage/colo").rglob(".migrate-sealed*"))

    def test_no_job_is_lost_and_none_comes_back_unasked(self):
        self.a_leftover_is_found_before_anything_stops()
        self.move.finish("phase3")
        self.move.finish("phase4")
        self.a_rollback_brings_back_a_job_whose_held_copy_was_tidied_away()
        self.what_the_jobs_saved_in_the_colocation_is_refused_until_it_is_removed()
        self.move.finish("phase3")
        self.one_jobs_entry_is_mended_while_the_other_trains()
        self.a_crash_is_named()
        self.queued_jobs_that_were_cancelled_stay_behind()
        self.the_cloud_is_kept_while_a_job_is_dead_or_left()

    def a_leftover_is_found_before_anything_stops(self):
        leftover = self.folder("colo", "ben", "speech") / "checkpoints/step-999999.safetensors"
        self.lab.write(leftover, "from an earlier attempt", "ben")
        self.assertRegex(self.move.migrate("run", "phase3", expect=FAILED), "copy-early failed.*step-999999")
        self.assertEqual(self.lab.on(CLOUD, "sinfo --noheader --format=%a").stdout, "up\n")
        leftover.unlink()

    def a_rollback_brings_back_a_job_whose_held_copy_was_tidied_away(self):
        self.move.migrate("run", "phase5", expect=WAITING)
        self.assertIn("llm for the paper migrate-moved", self.move.queue(CLOUD, "%j %k"))
        self.lab.on(CLOUD, "scancel --name=evaluate; scancel --name=llm", user="ana")
        (moved,) = self.lab.on(COLO, "squeue --noheader --name=llm --format=%i").stdout.split()
        self.submit(COLO, "ana", "go-on", f"--dependency=afterany:{moved} --wrap 'sleep 3000'")
        self.assertEqual(len(self.seals()), 2)
        said = self.move.migrate("rollback", "phase3", "--reason", "the fabric is slow")
        self.assertIn("(llm) of ana was cancelled here after it had moved", said)
        self.assertRegex(said, r"\(go-on\) of ana[^.]* held")
        self.assertEqual((self.move.queue(COLO), self.seals()), (["go-on PENDING"], []))
        self.lab.on(COLO, "scancel --name=go-on", user="ana")
        self.assertEqual(set(self.move.queue(CLOUD)),
                         {"evaluate PENDING", "llm RUNNING", "speech RUNNING", "sweep PENDING", "unwanted PENDING"})
        ids = dict(line.split() for line in self.move.queue(CLOUD, "%j %i"))
        self.assertIn(f"evaluate afterok:{ids['llm']}(unfulfilled)", self.move.queue(CLOUD, "%j %E"))
        self.assertNotRegex(" ".join(self.move.queue(CLOUD, "%r %k")), "Held|migrate-moved")
        self.assertIn("speech for the paper", self.move.queue(CLOUD, "%j %k"))

    def what_the_jobs_saved_in_the_colocation_is_refused_until_it_is_removed(self):
        said = self.move.migrate("run", "phase3", expect=FAILED)
        self.assertEqual(self.lab.on(CLOUD, "sinfo --noheader --format=%a").stdout, "up\n")
        leftovers = [path for user, name, _ in JOBS
                     for path in self.folder("colo", user, name).glob("checkpoints/*.safetensors")
                     if not (self.folder("cloud", user, name) / "checkpoints" / path.name).exists()]
        self.assertRegex(said, f"copy-early failed.*({'|'.join(path.name for path in leftovers)})")
        for path in leftovers:
            path.unlink()

    def one_jobs_entry_is_mended_while_the_other_trains(self):
        self.lab.on(CLOUD, "scancel --name=evaluate", user="ana")
        self.lab.on(COLO, "touch speech/broken", user="ben")
        said = self.move.finish("phase4")
        self.assertIn("(evaluate) of ana was cancelled by its owner, and does not move", said)
        self.assertIn("resume has left behind speech", said)
        self.assertEqual(self.move.queue(COLO), ["llm RUNNING"])
        self.assertIn("speech RUNNING", self.move.queue(CLOUD))
        save = self.folder("colo", "ana", "llm") / "save"
        self.lab.on(COLO, f"touch {save}", user="ana")
        wait_until("llm has saved a newer checkpoint", lambda: not save.exists())

        self.lab.on(COLO, "rm speech/broken", user="ben")
        self.move.edit("site.yaml", "name: speech,", "name: speech, options: [--time=90], start_wait: 5m,")
        self.move.edit("site.yaml", "start_wait: 4m", "start_wait: 6m")
        llm = self.move.queue(COLO, "%j %i %S")
        self.move.migrate("redo", "resume", "--item", "speech", "--reason", "it is mended")
        self.move.migrate("amend", "--reason", "speech needs a time limit")
        self.move.finish("phase3")
        self.move.finish("phase4")
        self.move.migrate("run", "phase5", expect=WAITING)
        self.assertEqual(self.move.queue(COLO, "%j %i %S")[:1], llm)
        self.assertEqual(self.move.queue(COLO, "%j %T %l")[1], "speech RUNNING 1:30:00")

    def a_crash_is_named(self):
        self.crash("speech")
        self.move.edit("site.yaml", "max_age: 1h", "max_age: 1ms")
        self.move.migrate("amend", "--reason", "as if the people had taken long")
        self.assertRegex(self.move.migrate("run", "phase5", expect=FAILED), r"still-running failed.*of ben is FAILED")
        self.move.edit("site.yaml", "max_age: 1ms", "max_age: 1h")
        self.move.migrate("amend", "--reason", "as it was")
        self.move.migrate("redo", "resumed", "--reason", "look again")
        self.assertRegex(self.move.migrate("run", "phase5", expect=FAILED), r"\(speech\) of ben is FAILED.*redo")
        self.move.migrate("redo", "resume-jobs", "--item", "speech", "--reason", "it had run out of memory")
        self.move.finish("phase4")
        self.move.finish("phase5", "training-continues")
        self.assertEqual(self.move.queue(COLO), ["llm RUNNING", "speech RUNNING"])

    def crash(self, name):
        self.lab.on(COLO, f"touch {name}/checkpoints/cannot-go-on", user="ben")
        wait_until(f"{name} has crashed", lambda: name not in self.move.queue(COLO, "%j"))
        self.lab.on(COLO, f"rm {name}/checkpoints/cannot-go-on", user="ben")

    def queued_jobs_that_were_cancelled_stay_behind(self):
        self.lab.on(CLOUD, f"scancel {self.ids['unwanted']} {self.ids['sweep']}_2", user="cho")
        for step in ("on-call", "patching", "restore-test", "route-traffic-by-hand"):
            self.move.migrate("run", "phase6", expect=WAITING)
            self.move.migrate("attest", "phase6", step, "--reason", "done in the lab")
        self.assertEqual(self.move.queue(COLO, "%j %K"), ["llm N/A", "speech N/A", "sweep 1,3-5%2"])

    def after_the_soak(self):
        said = []

        def is_over():
            said.append(" ".join(self.lab.migrate("run", "phase6", folder=self.move.folder).stdout.split()))
            return "jobs-alive failed" in said[-1] or "--step" in said[-1]

        wait_until("the soak is over", is_over)
        return said[-1]

    def the_cloud_is_kept_while_a_job_is_dead_or_left(self):
        self.crash("speech")
        self.submit(CLOUD, "cho", "latecomer", "--begin=now+1day --wrap true")
        self.assertRegex(self.after_the_soak(), r"\(speech\) of ben is FAILED")
        self.submit(COLO, "ben", "speech", "--chdir=speech speech/job.sh")
        said = self.move.migrate("run", "phase6", expect=FAILED)
        self.assertIn(f"1 job has not moved: job {self.ids['latecomer']} (latecomer) of cho is PENDING", said)
        self.assertIn("`abandon` is `handover.abandon`", said)
        self.move.edit("site.yaml", "soak: 1s", f"soak: 1s, abandon: [{self.ids['latecomer']}]")
        self.move.migrate("run", "phase6", expect=WAITING)
        self.move.migrate("approve", "phase6", "--step", "release-cloud-by-hand", "--reason", "nothing is left")
        self.submit(CLOUD, "cho", "straggler", "--begin=now+1day --wrap true")
        self.assertIn("(straggler) of cho is PENDING", self.move.migrate("run", "phase6", expect=FAILED))
        self.lab.on(CLOUD, "scancel --name=straggler", user="cho")
        said = self.move.migrate("run", "phase6", expect=WAITING)
        self.assertEqual(re.findall(r"(\S+) starting", said), ["jobs-alive", "queued-alive", "cloud-vacated"])
        self.move.migrate("attest", "phase6", "release-cloud-by-hand", "--reason", "released")

        self.lab.control("fault", "host-down", CLOUD)
        self.lab.on(COLO, "scancel --partition=train")
        self.move.finish("phase6")
        self.move.migrate("check", "phase6")
        self.move.migrate("rollback", "phase3", "--reason", "too late", expect=BLOCKED)


if __name__ == "__main__":
    unittest.main()
