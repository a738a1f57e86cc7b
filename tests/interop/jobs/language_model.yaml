# As its owner wrote it for the cloud.
apiVersion: batch/v1
kind: Job
metadata: {name: language-model, namespace: research}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      securityContext: {runAsUser: 61002}
      nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
      containers:
        - name: trainer
          image: cloud.example/research/transformers:5
          workingDir: /work/language-model
          command: [torchrun, --standalone, --local-addr=127.0.0.1, --nproc-per-node=2]
          args: [language_model.py, --output_dir, checkpoints]
          # torchrun would hand SIGTERM to the loader's workers too, so its ranks are asked first.
          lifecycle:
            preStop: {exec: {command: [sh, -c, "pkill -TERM -P 1; while pgrep -P 1; do sleep 0.5; done"]}}
          env:
            - {name: PATH, value: "@ENVIRONMENT@/bin:/usr/bin"}
            - {name: USER, value: ana}
            - {name: PYTHONUNBUFFERED, value: "1"}
            - {name: GLOO_SOCKET_IFNAME, value: lo}
            - {name: OMP_NUM_THREADS, value: "1"}
            # Otherwise the Trainer tries to restore its optimiser to "cpu:0", which PyTorch refuses.
            - {name: ACCELERATE_TORCH_DEVICE, value: cpu}
            - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}
          resources: {limits: {nvidia.com/gpu: 2}}
          volumeMounts: [{name: work, mountPath: /work}]
      volumes: [{name: work, persistentVolumeClaim: {claimName: fsx}}]
