# A simulated workload: it only logs steps, as Megatron does.
apiVersion: batch/v1
kind: Job
metadata: {namespace: default}
spec:
  completions: "@NODES@"
  parallelism: "@NODES@"
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: simulated
          command:
            - sh
            - -c
            - |
              for step in $(seq 12); do
                sleep 0.25
                echo " iteration $step/ 12 | elapsed time per iteration (ms): 250.0 | lm loss: 1.0 | GPU: simulated"
              done
          resources: {limits: {nvidia.com/gpu: "@GPUS@"}}
