# What migrate needs in each Kubernetes cluster. Apply it, and bind it to the user of your `context`:
#   kubectl create clusterrolebinding migrate --clusterrole=migrate --user=USER
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: migrate}
rules:
  # The jobs. Add the resources of your own `job_kinds`.
  - {apiGroups: [batch], resources: [jobs], verbs: &move [get, list, create, patch, delete]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: *move}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs], verbs: *move}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: *move}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
  # Pods are created only as dry runs.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, list]}
  # For kubernetes.drain.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  # For `services`.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, create, delete]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, patch]}
  # What a job names, which is looked for in the new cluster. Only the names of a Secret's keys leave the host.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, secrets, configmaps, serviceaccounts, services]
    verbs: [get]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [get]}
