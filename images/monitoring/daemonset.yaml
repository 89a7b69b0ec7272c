# Exports the tasks, zombies and PID limits of every container on each node, with or without initbox.
# It needs no root, capability, host network, API access or runtime socket.
#
# docs/monitoring.md lists what some clusters need. containerd confines a hostPID pod like any other under SELinux,
# and CRI-O does not. spc_t is the unconfined type of container-selinux, which another policy may name otherwise.
# OpenShift's SCC "privileged" does not make the container privileged, and "hostaccess" allows neither our user nor
# our seccomp profile. An SCC of your own needs allowHostPID, allowHostDirVolumePlugin, hostPath in volumes,
# runtime/default in seccompProfiles, and a runAsUser that admits 64913.
#
# On OpenShift, make an account, and name it in the pod's serviceAccountName:
#
#   oc -n monitoring create serviceaccount initbox-inspect
#   oc -n monitoring adm policy add-scc-to-user privileged -z initbox-inspect
#
# The advice for SELinux and OpenShift comes from the source of containerd, CRI-O and OpenShift, and has not been run.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: initbox-inspect
  labels: {app.kubernetes.io/name: initbox-inspect}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: initbox-inspect}
  template:
    metadata:
      labels: {app.kubernetes.io/name: initbox-inspect}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # From Linux 6.14, each PID namespace has its own kernel.pid_max. From the pod's own namespace,
      # a node that is about to run out of PIDs would look empty.
      hostPID: true
      # Under PID pressure kubelet evicts pods and admits none, whatever they tolerate, unless they are critical.
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: inspect
          image: initbox
          args: [inspect, --root=/host, "--listen=:9100"]
          ports:
            - {name: metrics, containerPort: 9100}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            # Use a uid that no workload has: /proc shows a process's files and variables to its own user.
            runAsUser: 64913
            runAsGroup: 64913
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: cgroup, mountPath: /host/sys/fs/cgroup, readOnly: true}
            - {name: names, mountPath: /host/var/log/containers, readOnly: true}
      volumes:
        - name: proc
          hostPath: {path: /proc, type: Directory}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # inspect reads the pods' names from the links in this directory. The logs themselves are not mounted.
        - name: names
          hostPath: {path: /var/log/containers}
