# The kinds of job that migrate knows. A step's `kinds` adds rows, or changes these key by key.
Job:
  resource: jobs.batch
  suspend: spec.suspend
  pod_label: job-name
JobSet:
  resource: jobsets.jobset.x-k8s.io
  suspend: spec.suspend
  pod_label: jobset.sigs.k8s.io/jobset-name
PyTorchJob:
  resource: pytorchjobs.kubeflow.org
  suspend: spec.runPolicy.suspend
  pod_label: training.kubeflow.org/job-name
MPIJob:
  resource: mpijobs.kubeflow.org
  suspend: spec.runPolicy.suspend
  pod_label: training.kubeflow.org/job-name
TrainJob: # its pods are those of the JobSet of its name
  resource: trainjobs.trainer.kubeflow.org
  suspend: spec.suspend
  pod_label: jobset.sigs.k8s.io/jobset-name

# A queue owns the `suspend` of the jobs that have its label. They are stopped through its own object for them.
Kueue:
  queue_label: kueue.x-k8s.io/queue-name
  resource: workloads.kueue.x-k8s.io
  uid_label: kueue.x-k8s.io/job-uid
  suspend: spec.active
  suspended: false
