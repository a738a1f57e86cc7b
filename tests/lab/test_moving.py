"""slurm.jobs, site.identity and slurm.submit between two real Slurm clusters with slurmdbd, sudo and several users."""

import json
import re
import shutil
import time
import unittest

from support.lab import DEADLINE, Lab, needs_site

FAILED = 1
CLOUD, COLO = "cloudlogin", "login01"

# Logs a step every second from the one after $1, in Megatron's form.
TRAIN = r"""
train() {
  for step in $(seq $(($1 + 1)) 3000); do
    echo " iteration $step/ 3000 | elapsed time per iteration (ms): 1000.0 | lm loss: 1.0E+00 |"
    sleep 1
  done
}
"""


@needs_site
class Moving(unittest.TestCase):
    """Each test has a folder of its own in each owner's home, on both sides."""

    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True).up()
        cls.addClassCleanup(cls.lab.down)
        cls.lab.on(COLO, "scontrol update PartitionName=train State=UP")
        cls.storage = cls.lab.path / "storage"
        cls.count = 0

    def setUp(self):
        type(self).count += 1
        self.name = f"job{self.count}"
        self.mapping = {"paths": {str(self.storage / "cloud"): str(self.storage / "colo")}}
        for host in (CLOUD, COLO):
            self.addCleanup(self.lab.on, host, "squeue -h -o %F | sort -rnu | xargs -r scancel", check=False)

    def workdir(self, side, user="ana"):
        path = self.lab.home(side, user) / self.name
        if not path.exists():
            path.mkdir()
            owner = path.parent.stat()
            shutil.chown(path, owner.st_uid, owner.st_gid)
        return path

    def write(self, side, name, text, user="ana"):
        self.lab.write(self.workdir(side, user) / name, text, user)
        return self.workdir(side, user) / name

    def sbatch(self, options="", body="sleep 3000", user="ana", before="", arguments="", wait=True):
        """Submits job.sh in the cloud, under the test's name unless the options give another."""
        directives = "".join(re.findall(r"(?m)^#SBATCH.*\n", body))
        self.write("cloud", "job.sh", "#!/bin/bash\n" + directives + TRAIN + body.replace(directives, "") + "\n", user)
        self.workdir("colo", user)
        command = f"cd {self.name}; {before} sbatch --parsable -J {self.name} {options} job.sh {arguments}"
        job = self.lab.on(CLOUD, command, user=user).stdout.strip()
        if wait:
            self.wait_until(f"job {job} runs", lambda: "RUNNING" in self.squeue(CLOUD, "%T", f"-j {job}"))
        return job

    def squeue(self, host, form, options=None):
        options = f"-n {self.name}" if options is None else options
        return self.lab.on(host, f"squeue --noheader --sort=i {options} --format='{form}'").stdout.splitlines()

    def wait_until(self, what, holds):
        deadline = time.monotonic() + DEADLINE / 4
        while not holds():
            self.assertLess(time.monotonic(), deadline, f"gave up waiting until {what}")
            time.sleep(0.25)

    def read_when_written(self, path):
        self.wait_until(f"{path} is written", lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text()

    def step(self, kind, name, **settings):
        if kind != "slurm.jobs":
            settings = {"record": "${{ steps.find.record }}", "mapping": self.mapping, **settings}
        settings = {key: value for key, value in settings.items() if value is not None}
        host = CLOUD if kind == "slurm.jobs" else COLO
        return {"id": name, "hosts": host, "uses": kind, "with": settings, "sudo": True}

    def find(self, **settings):
        return self.step("slurm.jobs", "find", **(settings or {"job": self.name}))

    def identity(self, **settings):
        return self.step("site.identity", "identity", **settings)

    def submit(self, name="submit", **settings):
        return self.step("slurm.submit", name, **{"wait": "2m", **settings})

    def submit_script(self, body, **settings):
        script = self.write("colo", "job.sh", "#!/bin/bash\n" + body + "\n")
        return self.submit(record=None, mapping=None, job=self.name, script=str(script), user="ana", **settings)

    def run_steps(self, *steps, expect=0):
        self.folder = self.lab.write_runbook("\n".join("- " + json.dumps(step) for step in steps))
        return self.migrate("run", "phase1", expect=expect)

    def migrate(self, *words, expect=0):
        """Gives the output with its line breaks and indentation folded away."""
        done = self.lab.migrate(*words, folder=self.folder)
        self.assertEqual(done.returncode, expect, done.stdout)
        return " ".join(done.stdout.split())

    def measured(self, step):
        """{metric: {subject: value}} of the step's last attempt."""
        lines = self.lab.migrate("audit", "--step", step, "--json", folder=self.folder).stdout.splitlines()
        *_, ended = (event for event in map(json.loads, lines) if event["type"] == "attempt.ended")
        found = {}
        for one in ended["measurements"]:
            found.setdefault(one["metric"], {})[one["subject"]] = one.get("value")
        return found

    def value(self, step, metric):
        (value,) = self.measured(step)[metric].values()
        return value

    def submissions(self):
        """Every job that the colocation has ever had under the test's name."""
        return self.lab.on(COLO, f"sacct -a -X -n -P -S now-1days --name={self.name} -o JobID").stdout.split()

    def roll_back(self, expect=0):
        return self.migrate("rollback", "phase1", "--reason", "back", expect=expect)

    def test_jobs_are_selected_and_described(self):
        ana = self.sbatch("-N2 --gres=gpu:2 -c2 -q high -o %x-%j.out -e errors.txt",
                          "OUT=runs/$USER; bash -c 'touch ready; sleep 3000; :' "
                          "train.py --output_dir $OUT --enable_jit_checkpoint\n"
                          "srun --container-image=nvcr.io#nvidia/pytorch:25.01 true  # --container-image=old.sqsh")
        self.write("cloud", "train.py", "from lab_loop import (\n  fit)\n", "ben")
        ben = self.sbatch("--hold", "python3 train.py", user="ben", wait=False)
        self.wait_until("it has begun", (self.workdir("cloud") / "ready").exists)

        self.assertIn(f"there are 2 jobs with job: {self.name}: {ana} of ana, {ben} of ben",
                      self.run_steps(self.find(job=self.name, single=True), expect=FAILED))
        self.assertIn("job other is not among", self.run_steps(self.find(job=[self.name, "other"]), expect=FAILED))
        trainers = {"own": {"extends": "periodic", "commands": ["^from lab_loop import .* fit"]}}
        selections = [({"job": self.name}, [ana, ben]), ({"user": "ben", "trainers": trainers}, [ben]),
                      ({"account": "vision"}, [ana]),
                      ({"partition": "train", "state": "queued"}, [ben]), ({"job_id": int(ana)}, [ana]),
                      ({"partition": "other", "allow_empty": True}, [])]
        self.run_steps(*(self.step("slurm.jobs", f"find{index}", **one) for index, (one, _) in enumerate(selections)))
        for index, (selection, ids) in enumerate(selections):
            self.assertEqual(list(self.measured(f"find{index}").get("job_id", {})), ids, selection)

        self.assertEqual(self.value("find1", "trainer"), "own")
        folder = self.workdir("cloud")
        described = {metric: values[ana] for metric, values in self.measured("find0").items() if ana in values}
        self.assertEqual(described, {
            "job_id": ana, "name": self.name, "state": "RUNNING", "user": "ana", "account": "vision", "qos": "high",
            "partition": "train", "nodes": 2, "cpus": 4, "gpus": 4, "workdir": str(folder),
            "script": f"{folder}/job.sh", "image": "nvcr.io#nvidia/pytorch:25.01", "trainer": "huggingface",
            "log": f"{folder}/{self.name}-{ana}.out", "error_log": f"{folder}/errors.txt",
            "task_logs": "{}", "checkpoint_folder": f"{folder}/runs/ana"})

    def test_a_job_moves_with_its_own_script_options_arguments_and_environment(self):
        self.lab.on(COLO, "sacctmgr -i add account imaging; sacctmgr -i add user ana account=imaging")
        self.addCleanup(self.lab.on, COLO, "sacctmgr -i modify user ana set defaultaccount=vision")
        self.mapping["accounts"] = {"vision": "imaging"}
        cloud, colo = self.workdir("cloud"), self.workdir("colo")
        job = self.sbatch(
            "--gpus-per-node=3 --signal=B:USR1@30 --export=ALL,API_KEY=hf_private "
            "--comment 'cost centre 7' -o train.log",
            "#SBATCH -N 2 -A vision --nodelist=cloud0[1-2]\n#SBATCH --time=90\n"
            f'echo "$USER|$1|$2|$RATE|$HF_TOKEN|$SLURM_SUBMIT_DIR|$SLURM_GPUS_ON_NODE" >{cloud}/seen\n'
            "train $(cat saved)",
            before="echo 0 >saved; RATE='3e-4 $(x)' HF_TOKEN=hf_private", arguments=f"'two words' {cloud}/out")
        self.lab.on(CLOUD, f"scontrol update JobId={job} TimeLimit=120")
        self.read_when_written(cloud / "train.log")
        self.write("colo", "saved", "40\n")
        self.write("colo", "train.log", (cloud / "train.log").read_text())

        output = self.run_steps(self.find(), self.identity(nodes="gpu"), self.submit(resumes_from=40))
        self.assertLess(output.index("--account: vision -> imaging"), output.index("submit starting"))
        self.assertIn("is not recorded: API_KEY, HF_TOKEN", output)
        self.assertEqual((colo / "seen").read_text(), f"ana|two words|{colo}/out|3e-4 $(x)||{colo}|3\n")
        self.assertEqual(self.squeue(COLO, "%u %a %D %l %k"),
                         [f"ana imaging 2 2:00:00 cost centre 7 migrate-from-cloud-{job}"])
        new = self.value("submit", "job_id")
        self.wait_until("accounting shows an option that scontrol does not",
                        lambda: "--signal=B:USR1@30" in self.lab.on(COLO, f"sacct -X -P -j {new} -o SubmitLine").stdout)
        self.assertEqual((self.value("submit", "first_step"), self.value("submit", "log")), (41, f"{colo}/train.log"))
        self.assertIn(" iteration 1/", next(colo.glob("before-*-train.log")).read_text())
        for stored in filter(lambda path: path.is_file(), (self.folder / ".migrate").rglob("*")):
            self.assertNotIn(b"hf_private", stored.read_bytes())

        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%i"), [])
        self.assertEqual(list(colo.glob(".migrate-*")), [])

    def test_slurm_shows_the_same_request_on_both_sides(self):
        requests = ["-n6 -c2 --no-requeue -t 1-2", "-N2 --ntasks-per-node=2 --gpus-per-task=1",
                    "--gpus=2 --cpus-per-gpu=1 --nice=5 --mail-type=ALL", "-N1-2 --contiguous --begin=now+3hours",
                    "--gpus=12 --begin=now+3hours",
                    "-n2 --ntasks-per-gpu=2 --time-min=5 -t 10 --deadline=now+9days --kill-on-invalid-dep=yes"]
        for index, request in enumerate(requests):
            self.sbatch(f"{request} -J {self.name}-{index}", wait="begin" not in request)
        self.assertNotIn("warning:", self.run_steps(self.find(user="ana"), self.identity(), self.submit()))
        differs = re.compile(r"JobId|(Submit|Accrue|Start|End|Run)Time|Priority|LastSchedEval|Scheduler|AllocNode|"
                             r"NodeList|SchedNodeList|BatchHost|Command|WorkDir|Comment|Std|migrate|Reason|"
                             r"TimeLimit=(UNLIMITED|365)")

        def shown(host, index):
            job = self.squeue(host, "%i", f"-n {self.name}-{index}")[0]
            words = self.lab.on(host, f"scontrol show job {job}").stdout.split()
            # What Slurm shows of a queued job's size is the scheduler's latest guess.
            varies = ("Num", "TRES", "OverSubscribe") if "begin" in requests[index] else "Eligible"
            return [word for word in words if not differs.match(word) and not word.startswith(varies)]
        for index, request in enumerate(requests):
            self.assertEqual(shown(CLOUD, index), shown(COLO, index), request)

    def test_a_running_job_gives_its_environment_where_the_controller_is_another_host(self):
        job = self.sbatch("", 'echo "$RATE" >seen; sleep 3000', before="RATE=0.1")
        self.read_when_written(self.workdir("cloud") / "seen")
        (self.lab.path / f"run/slurm/cloud/state/hash.{job[-1]}/job.{job}/environment").unlink()
        self.run_steps(self.find(), self.submit())
        self.assertEqual(self.read_when_written(self.workdir("colo") / "seen"), "0.1\n")

    def test_an_array_moves_without_the_tasks_that_have_ended(self):
        job = self.sbatch("--array=0-6:2,9%2 -o task-%a.log",
                          "env | grep -E '^SLURM_ARRAY_TASK_(COUNT|M|S)' | sort >size-$SLURM_ARRAY_TASK_ID\n"
                          "[ $SLURM_ARRAY_TASK_ID = 0 ] || train 7")
        self.wait_until("two tasks run", lambda: self.squeue(CLOUD, "%K", f"-j {job} -t R") == ["2", "4"])
        self.run_steps(self.find(job=self.name, single=True), self.submit(resumes_from=7))
        self.assertEqual((self.value("find", "job_id"), self.value("submit", "first_step")), (job, 8))
        self.assertEqual(sorted(self.squeue(COLO, "%K %T")), ["2 RUNNING", "4 RUNNING", "6,9%2 PENDING"])
        self.assertEqual(*((self.workdir(side) / "size-2").read_text() for side in ("cloud", "colo")))
        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%i"), [])

    def test_each_task_resumes_from_its_own_step_and_a_wrong_one_is_started_again_alone(self):
        job = self.sbatch("--array=0-2%2 --hold -o task-%a.log", "train $(cat saved-$SLURM_ARRAY_TASK_ID)", wait=False,
                          before="echo 0 | tee saved-1 >saved-2;")
        self.lab.on(CLOUD, f"scontrol release {job}_1,{job}_2")
        self.wait_until("two tasks run", lambda: len(self.squeue(CLOUD, "%K", f"-j {job} -t R")) == 2)
        self.lab.on(CLOUD, f"scontrol release {job}_0")
        for task in (1, 2):
            self.write("colo", f"saved-{task}", "10\n")
        saved = "1:10,2:50"
        resumed = self.step("workload.resumed", "resumed", record=None, mapping=None, log="${{ steps.submit.log }}",
                            task_logs="${{ steps.submit.task_logs }}", resumes_from=saved, warmup=0, min_steps=1)
        said = self.run_steps(self.find(), self.submit(resumes_from=saved), resumed, expect=FAILED)
        self.assertRegex(said, r"job \d+_2 \S+ did not resume from its checkpoint: that is at step 50")
        self.lab.on(COLO, re.search(r"scontrol requeuehold \w+", said)[0])
        self.write("colo", "saved-2", "50\n")
        self.migrate("run", "phase1", "--retry-failed")
        self.assertEqual(self.measured("resumed")["first_step"], {"task 1": 11, "task 2": 51})
        self.assertEqual(sorted(self.squeue(COLO, "%K %T", f"-r -n {self.name}")),
                         ["0 PENDING", "1 RUNNING", "2 RUNNING"])
        self.assertNotIn("JobHeldUser", self.squeue(COLO, "%r"))
        self.assertEqual(len(list(self.workdir("colo").glob("before-*"))), 1)

    def test_a_secret_in_a_batch_script_is_not_recorded_and_still_reaches_the_job(self):
        token, password = "hf_" + "aB" * 17, "s3cret-words"
        self.sbatch("", f"export HF_TOKEN={token} DATA_KEY=train_split\n"
                        f'sh -c \'echo "$HF_TOKEN $1" >seen; sleep 3000; :\' sh "--db-password={password}"')
        self.read_when_written(self.workdir("cloud") / "seen")
        self.assertIn("the secret DB_PASSWORD, HF_TOKEN was not recorded",
                      self.run_steps(self.find(), self.identity(), expect=FAILED))
        for stored in filter(lambda path: path.is_file(), (self.folder / ".migrate").rglob("*")):
            self.assertNotRegex(stored.read_bytes(), f"{token}|{password}".encode())
        self.write("colo", "job.sh", (self.workdir("cloud") / "job.sh").read_text())
        self.run_steps(self.find(), self.submit(environment={"DB_PASSWORD": "new"}))
        self.assertEqual(self.read_when_written(self.workdir("colo") / "seen"), f"{token} --db-password=new\n")

    def test_a_heterogeneous_job_moves_whole(self):
        self.sbatch("-c2 : -J second --gres=gpu:1 -c3", 'echo "$SLURM_HET_SIZE" >seen; sleep 3000')
        self.run_steps(self.find(job="second", single=True), self.identity(), self.submit())
        self.assertEqual((self.value("find", "cpus"), self.value("find", "gpus")), (5, 1))
        self.assertEqual(self.read_when_written(self.workdir("colo") / "seen"), "2\n")
        new = self.value("submit", "job_id")
        self.assertEqual(self.squeue(COLO, "%i %j %C %b", "-u ana"),
                         [f"{new}+0 {self.name} 2 N/A", f"{new}+1 second 3 gres:gpu:1"])
        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%i", "-u ana"), [])

    def test_queued_jobs_come_along_and_wait_for_the_new_ids(self):
        # Ids that the two clusters share would hide a dependency that was not translated.
        self.lab.on(COLO, "for _ in 1 2 3 4 5 6 7; do scancel $(sbatch --parsable --hold --wrap true); done")
        first = self.sbatch()
        other = self.sbatch("-J other", user="cho")
        self.sbatch("-d singleton", wait=False)
        both = self.sbatch("-J both", f"#SBATCH --dependency=afterok:{first}:{other}\ntrue", user="ben", wait=False)
        self.lab.on(CLOUD, f"cd {self.name}; sbatch -J last -H -d afterany:{both} --wrap 'echo --nodes 9' -t 5",
                    user="ben")

        self.assertIn(f"job {both} (both) is left for the move of job {other}",
                      self.run_steps(self.find(job=self.name, single=True), self.identity(), self.submit()))
        self.assertEqual(self.squeue(COLO, "%j %T %E", ""),
                         [f"{self.name} RUNNING (null)", f"{self.name} PENDING singleton(unfulfilled)"])
        self.run_steps(self.find(user="cho"), self.submit())
        ids = self.squeue(COLO, "%i", "")
        self.assertEqual(self.squeue(COLO, "%j %u %E", "")[2:], [
            "other cho (null)", f"both ben afterok:{ids[0]}(unfulfilled),afterok:{ids[2]}(unfulfilled)",
            f"last ben afterany:{ids[3]}(unfulfilled)"])
        self.assertEqual(self.squeue(COLO, "%r %D %l", "-n last"), ["JobHeldUser 1 5:00"])
        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%j", ""), [self.name] * 2)

    def test_a_job_that_waits_for_one_which_slurm_has_forgotten_here_is_submitted_once(self):
        first = self.sbatch("--hold", "true", wait=False)
        other = self.sbatch("-J other --begin=now+1day", user="cho", wait=False)
        self.sbatch(f"-J publish -d afterok:{first}", "true", user="ben", wait=False)
        self.sbatch(f"-J both -d afterok:{first}:{other}", "true", user="ben", wait=False)
        depart = {**self.step("slurm.depart", "depart", mapping=None), "hosts": CLOUD}
        submit = self.submit(record="${{ steps.depart.record }}")
        self.run_steps(self.find(), depart, submit)
        self.lab.on(COLO, f"scontrol release {self.value('submit', 'job_id')}")
        self.wait_until("both are forgotten", lambda: not self.squeue(COLO, "%i", f"-t all -n {self.name},publish"))
        said = self.run_steps(self.find(state="queued", user=["ben", "cho"]), depart, submit)
        self.assertRegex(said, r"\(publish\) of ben is job \d+ here, from an earlier submission")
        self.assertEqual(self.squeue(COLO, "%j %E", "")[1:],
                         [f"both afterok:{self.squeue(COLO, '%i', '-n other')[0]}(unfulfilled)"])
        self.assertIn("(publish) of ben has completed here, and will run again", self.roll_back())

    def test_jobs_that_wait_here_follow_a_new_submission_and_are_held_by_the_undo(self):
        job = self.sbatch("", "until [ -e crash ]; do sleep 0.2; done; rm crash; exit 1")
        self.sbatch(f"-J moved -d afterok:{job}", "true", user="ben", wait=False)
        self.run_steps(self.find(), self.submit())
        self.lab.on(COLO, f"sbatch -J local -d afterok:{self.value('submit', 'job_id')} --wrap true", user="cho")
        self.write("colo", "crash", "")
        self.wait_until("Slurm gives them up", lambda: self.squeue(COLO, "%r", "") == ["DependencyNeverSatisfied"] * 2)
        self.migrate("redo", "submit", "--reason", "it crashed")
        self.migrate("run", "phase1")
        new = self.value("submit", "job_id")
        self.assertEqual(self.squeue(COLO, "%E", "-n moved,local"), [f"afterok:{new}(unfulfilled)"] * 2)
        self.wait_until("they wait again", lambda: "DependencyNeverSatisfied" not in self.squeue(COLO, "%r", ""))

        self.lab.on(COLO, f"cd {self.name}; sbatch -J {self.name} -d afterany:{new} --wrap 'sleep 3000'", user="ana")
        said = self.roll_back()
        self.assertIn(f"({self.name}) of ana waits for a job that is being cancelled, and stays held here", said)
        self.assertNotIn("will run again", said)
        self.assertEqual(self.squeue(COLO, "%j %T %Q", ""), ["local PENDING 0", f"{self.name} PENDING 0"])

    def test_a_job_is_submitted_once_even_after_slurm_has_forgotten_it(self):
        self.sbatch("", "echo ran >>runs; until [ -e end ]; do sleep 0.2; done")
        self.run_steps(self.find(), self.submit(), self.submit("again"))
        job = self.value("submit", "job_id")
        self.assertEqual(self.value("again", "job_id"), job)

        (self.workdir("colo") / "end").touch()
        self.wait_until("it is forgotten", lambda: not self.squeue(COLO, "%i", f"-t all -n {self.name}"))
        self.assertIn(f"is job {job} here, from an earlier submission", self.run_steps(self.find(), self.submit()))
        # What a host leaves when it dies while sbatch runs.
        (receipt,) = self.workdir("colo").glob(".migrate-*.submitted")
        receipt.write_text("")
        self.assertIn("Slurm cannot say what became of it", self.run_steps(self.find(), self.submit(), expect=FAILED))
        self.assertEqual((self.submissions(), (self.workdir("colo") / "runs").read_text()), ([job], "ran\n"))

    def test_a_job_that_fails_sets_off_nothing_and_is_submitted_anew_on_request(self):
        job = self.sbatch("", "sleep 1; train $(cat saved || kill $$)", before="echo 0 >saved;")
        self.sbatch(f"-J cleanup -d afterany:{job}", "true", wait=False)
        # Slurm forgets it within seconds here.
        self.assertRegex(self.run_steps(self.find(), self.submit(resumes_from=5), expect=FAILED), "is (FAILED|gone)")
        self.write("colo", "saved", "0\n")
        self.assertIn("did not resume from its checkpoint",
                      self.migrate("run", "phase1", "--retry-failed", expect=FAILED))
        self.assertEqual(self.squeue(COLO, "%j", "-t all -n cleanup"), [])
        self.lab.on(COLO, f"scancel -n {self.name}")
        self.wait_until("it has ended", lambda: not self.squeue(COLO, "%i"))
        self.write("colo", "saved", "5\n")
        self.migrate("run", "phase1", "--retry-failed")
        self.assertEqual(self.squeue(COLO, "%j %T", ""), [f"{self.name} RUNNING", "cleanup PENDING"])

    def test_namesakes_move_side_by_side_but_not_beside_a_copy_started_by_hand(self):
        self.sbatch()
        self.sbatch()
        self.sbatch(user="ben")
        by_hand = self.lab.on(COLO, f"cd {self.name}; sbatch --parsable -J {self.name} --wrap 'sleep 3000'", user="ben")
        self.assertIn("of ben is already", self.run_steps(self.find(), self.submit(), expect=FAILED))
        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%i"), by_hand.stdout.split())
        self.lab.on(COLO, f"scancel {by_hand.stdout}")
        self.wait_until("it has ended", lambda: not self.squeue(COLO, "%i"))
        self.migrate("run", "phase1")
        self.assertEqual(self.squeue(COLO, "%u %T"), ["ana RUNNING", "ana RUNNING", "ben RUNNING"])

    def test_a_script_for_the_new_cluster_replaces_the_jobs_own(self):
        self.sbatch("-N2")
        script = str(self.write("colo", "new.sh", "#!/bin/bash\n" + TRAIN + "train $1\n"))
        self.run_steps(self.find(), self.identity(script=script),
                       self.submit(script=script, arguments=[3], resumes_from=3))
        self.assertEqual(self.squeue(COLO, "%u %D %o"), [f"ana 1 {script} 3"])

    def test_identity_names_what_is_absent_and_its_commands_mend_that(self):
        self.lab.on(CLOUD, "groupadd -g 4711 corpus; usermod -aG corpus cho; sacctmgr -i add qos urgent;"
                           "sacctmgr -i add account robots; sacctmgr -i add user cho account=robots qos=urgent")
        self.addCleanup(self.lab.on, CLOUD, "groupdel corpus")
        cloud, colo = self.workdir("cloud", "cho"), self.workdir("colo", "cho")
        for name in ("train.py", "image.sqsh"):
            self.write("cloud", name, "", "cho")
        self.lab.on(CLOUD, f"cd {self.name}; mkdir logs saved", user="cho")
        self.wait_until("the controller knows the account", lambda: self.lab.on(
            CLOUD, "sbatch --test-only -A robots -q urgent --wrap true", user="cho", check=False).returncode == 0)
        self.sbatch("-A robots -q urgent -o logs/%j", f"sleep 3000 >out.txt; cat train.py {cloud}/saved\n"
                    f"srun --container-image={cloud}/image.sqsh true", user="cho")
        self.lab.on(COLO, "userdel --force cho")
        identity = self.identity(nodes="gpu", copied=[{"from": f"{cloud}/saved", "to": f"{colo}/saved"}])

        output = self.run_steps(self.find(), identity, expect=FAILED)
        for words in ("user cho is absent", "group corpus is absent", "groupadd --gid 4711 corpus", "gpu[01-02]"):
            self.assertIn(words, output)
        (script,) = (self.folder / ".migrate/artifacts").glob("identity-*-absent.sh")
        commands = script.read_text()
        for words in ("add account robots", "add qos urgent", f"{colo}/logs", f"{colo}/train.py", f"{colo}/image.sqsh"):
            self.assertIn(words, commands)
        self.assertNotRegex(commands, "saved|out.txt")

        # A side of the lab cannot see the other's files, so the test copies them.
        for name in ("train.py", "image.sqsh"):
            self.write("colo", name, "", "cho")
        self.lab.on(COLO, re.sub(r".*rsync.*", "", commands))
        self.wait_until("the controller knows the account", lambda: self.lab.on(
            COLO, "sbatch --test-only -A robots -q urgent --wrap true", user="cho", check=False).returncode == 0)
        self.migrate("run", "phase1")
        self.assertEqual(self.value("identity", "absent"), 0)

    def test_identity_refuses_another_uid_an_unreadable_file_and_what_slurm_would_refuse(self):
        self.write("cloud", "train.py", "", "ben")
        self.sbatch("", "sleep 3000; cat train.py", user="ben")
        self.write("colo", "train.py", "", "ben")
        self.assertIn("Slurm would refuse", self.run_steps(self.find(), self.identity(options=["-N3"]), expect=FAILED))
        uid = self.lab.on(COLO, "id -u ben").stdout.strip()
        self.mapping["partitions"] = {"train": "h100"}
        (self.workdir("colo", "ben") / "train.py").chmod(0)
        self.lab.on(COLO, "sed -i 's/^ben:x:[0-9]*/ben:x:4712/' /etc/passwd")
        try:
            output = self.run_steps(self.find(), self.identity(), expect=FAILED)
        finally:
            self.lab.on(COLO, f"sed -i 's/^ben:x:[0-9]*/ben:x:{uid}/' /etc/passwd")
        for words in (f"user ben has uid 4712, not {uid}", "is not theirs to write", "there is no partition h100"):
            self.assertIn(words, output)
        self.assertIn("ben may not read", self.run_steps(self.find(), self.identity(), expect=FAILED))

    def test_the_first_step_is_found_after_any_amount_of_output(self):
        chatter = "yes 'gpu01:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM' | head -n 200000\n"
        self.run_steps(self.submit_script(TRAIN + chatter + "train 3", resumes_from=3))
        self.assertEqual(self.value("submit", "first_step"), 4)

    def test_the_first_step_is_found_in_a_chain_of_array_tasks_which_the_undo_cancels_whole(self):
        self.run_steps(self.submit_script("#SBATCH --array=1-3%1\n" + TRAIN + "train 3", resumes_from=3))
        self.assertEqual(self.value("submit", "first_step"), 4)
        self.roll_back()
        self.assertEqual(self.squeue(COLO, "%i"), [])

    def test_the_first_step_is_found_in_sruns_own_log_and_not_in_an_old_one(self):
        old = self.write("colo", "own.log",
                         " iteration 9/ 3000 | elapsed time per iteration (ms): 1.0 | lm loss: 1.0 |\n")
        body = TRAIN + "export -f train; srun --open-mode=append --output=own.log bash -c 'train 0'"
        output = self.run_steps(self.submit_script(body, resumes_from=3, log=str(old)), expect=FAILED)
        self.assertIn("the job began at step 1", output)

    def test_a_recorded_job_needs_no_word_on_sruns_own_log(self):
        job = self.sbatch("", "export -f train; srun -l -o rank-$SLURM_JOB_ID-%t.log bash -c 'train 3' -o other")
        self.read_when_written(self.workdir("cloud") / f"rank-{job}-0.log")
        self.run_steps(self.find(), self.submit(resumes_from=3))
        self.assertEqual(self.value("find", "log"), f"{self.workdir('cloud')}/rank-{job}-*.log")
        self.assertEqual(self.value("submit", "first_step"), 4)


if __name__ == "__main__":
    unittest.main()
