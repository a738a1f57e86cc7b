# For the lab's simulated all_reduce_perf, whose ranks need no MPI. site.sh fills in the lab's folder.
apiVersion: batch/v1
kind: Job
metadata: {namespace: default}
spec:
  completionMode: Indexed
  completions: "@NODES@"
  parallelism: "@NODES@"
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: rank
          image: simulated
          command:
            - bash
            - -c
            - |
              . @LAB@/settings
              export PATH=$LAB/bin:$PATH LAB_NODE=$(uname -n) LAB_MPI_HOST_COUNT=@NODES@
              export LAB_MPI_HOSTS=$(seq -s ' ' -f @NAME@-%g 0 $((@NODES@ - 1)))
              for ((gpu = 0; gpu < @GPUS@; gpu++)); do
                OMPI_COMM_WORLD_SIZE=@RANKS@ OMPI_COMM_WORLD_RANK=$((JOB_COMPLETION_INDEX * @GPUS@ + gpu)) @PROGRAM@ || exit
              done
          resources: {limits: {nvidia.com/gpu: "@GPUS@"}}
          volumeMounts: [{name: lab, mountPath: "@LAB@"}]
      volumes: [{name: lab, hostPath: {path: "@LAB@"}}]
