# Runs nccl-tests through Kubeflow's MPI operator, for `nccl.manifest` and `nccl.cloud_manifest`. Give it your
# namespace, an image that has nccl-tests, Open MPI and sshd, and the resource by which your pods get RDMA.
# migrate fills in the words between @, and puts one worker on each node.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {namespace: default}
spec:
  slotsPerWorker: "@GPUS@"
  runPolicy: {cleanPodPolicy: Running, backoffLimit: 2}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: &image registry.example/nccl-tests
              # mpirun hands on only the variables that it is told to.
              command:
                - sh
                - -c
                - exec mpirun $(env | sed -n 's/^\(NCCL_\w*\|UCX_\w*\|FI_\w*\)=.*/-x \1/p') "$@"
                - mpirun
              args: [--allow-run-as-root, --bind-to, none, -np, "@RANKS@", -x, PATH, -x, LD_LIBRARY_PATH, "@PROGRAM@"]
    Worker:
      replicas: "@NODES@"
      template:
        spec:
          containers:
            - name: worker
              image: *image
              securityContext: {capabilities: {add: [IPC_LOCK]}}
              resources:
                limits: {nvidia.com/gpu: "@GPUS@"} # and such as rdma/hca: 1
              volumeMounts: [{name: shm, mountPath: /dev/shm}]
          volumes: [{name: shm, emptyDir: {medium: Memory}}]
