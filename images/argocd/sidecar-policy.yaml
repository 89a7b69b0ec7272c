# Puts every Argo CD plugin sidecar under initbox as its pod is created, whatever made the pod.
# See docs/argocd.md.
#
# Kubernetes 1.34 and 1.35 need the feature gate MutatingAdmissionPolicy and this API turned on.
# From 1.36 on, change v1beta1 to v1 in both objects.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: initbox-sidecars
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: is-repo-server
      expression: object.spec.?volumes.orValue([]).exists(v, v.name == "var-files")
  # A pod that the policy cannot handle runs as it did before.
  failurePolicy: Ignore
  # For a sidecar that a webhook adds.
  reinvocationPolicy: IfNeeded
  variables:
    - name: image
      # Replace it by the name under which you pushed it.
      expression: '"initbox"'
    - name: flags
      expression: |
        [
          "--watch=10s",
          // Step 1: "off" only warns. Step 2: "3" restarts the sidecar after three failed checks in a row.
          "--watch-failures=off",
          // Younger processes are work, not a leak. A render has 60 s; if you raise Argo CD's
          // repo-server-timeout-seconds, keep this well above it.
          "--min-age=5m",
          // For the renders in flight, as long as kubelet would give them.
          "--grace=30s",
          // kubelet sets no PID limit by default, so without this a leak of live processes fills the node.
          "--max-pids=2000"
        ]

    # The containers, and after them the init containers, which may be sidecars too.
    - name: all
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    - name: count
      expression: size(object.spec.containers)
    - name: paths
      expression: |
        variables.all.transformList(i, c,
          i < variables.count ? "/spec/containers/" + string(i) : "/spec/initContainers/" + string(i - variables.count))
    - name: words
      expression: variables.all.map(c, c.?command.orValue([]) + c.?args.orValue([]))
    # The indexes of those that keep running the server, and not yet under initbox. Without a command,
    # the arguments go to the image's ENTRYPOINT, and are a command only if the server comes first.
    - name: sidecars
      expression: |
        variables.all.transformList(i, c,
          (i < variables.count || c.?restartPolicy.orValue("") == "Always") &&
          variables.words[i].exists(j, word, (j == 0 || has(c.command)) && word.contains("argocd-cmp-server")) &&
          !variables.words[i].exists(word, word.matches("(^|[/ ])initbox( |$)")),
          i)
    # For /metrics, which shows a leak long before a check fails. The containers of a pod share their
    # ports, and repo-server has 9100.
    - name: ports
      expression: variables.all.transformList(i, c, 9101 + i)

  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          variables.sidecars.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + (has(variables.all[i].command) ? "/command" : "/args"),
            value: ["/var/run/initbox/initbox", "init"] + variables.flags + ["--listen=:" + string(variables.ports[i]), "--"] +
              (has(variables.all[i].command) ? variables.all[i].command : variables.all[i].args)
          }) +

          variables.sidecars.filter(i, !has(variables.all[i].ports)).map(i,
            JSONPatch{op: "add", path: variables.paths[i] + "/ports", value: []}) +
          variables.sidecars.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/ports/-",
            value: Object.spec.containers.ports{name: "initbox", containerPort: variables.ports[i]}
          }) +

          variables.sidecars.filter(i, !has(variables.all[i].volumeMounts)).map(i,
            JSONPatch{op: "add", path: variables.paths[i] + "/volumeMounts", value: []}) +
          variables.sidecars.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/volumeMounts/-",
            value: Object.spec.containers.volumeMounts{name: "initbox-sidecars", mountPath: "/var/run/initbox", readOnly: true}
          }) +

          (size(variables.sidecars) == 0 || object.spec.volumes.exists(v, v.name == "initbox-sidecars") ? [] :
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) + [
              // Not var-files: plugins can write there.
              JSONPatch{op: "add", path: "/spec/volumes/-", value: Object.spec.volumes{
                name: "initbox-sidecars", emptyDir: Object.spec.volumes.emptyDir{}
              }},
              JSONPatch{op: "add", path: "/spec/initContainers/0", value: Object.spec.initContainers{
                name: "initbox-sidecars",
                image: variables.image,
                args: ["install", "/var/run/initbox"],
                volumeMounts: [Object.spec.initContainers.volumeMounts{name: "initbox-sidecars", mountPath: "/var/run/initbox"}],
                // A ResourceQuota refuses a pod in which any container lacks these.
                resources: Object.spec.initContainers.resources{
                  requests: {"cpu": "100m", "memory": "64Mi"},
                  limits: {"cpu": "100m", "memory": "64Mi"}
                },
                securityContext: Object.spec.initContainers.securityContext{
                  runAsNonRoot: true,
                  readOnlyRootFilesystem: true,
                  allowPrivilegeEscalation: false,
                  capabilities: Object.spec.initContainers.securityContext.capabilities{drop: ["ALL"]},
                  seccompProfile: Object.spec.initContainers.securityContext.seccompProfile{type: "RuntimeDefault"}
                }
              }}
            ])
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: initbox-sidecars
spec:
  policyName: initbox-sidecars
