# Puts every Argo CD plugin sidecar under initbox as its pod is created, whatever made the pod.
# See docs/argocd.md. Put your image's name below, apply this file, and restart the Deployment. The policy
# cannot know a plugin's name, so give each sidecar its startup probe yourself. To roll back, delete this
# file's two objects, and restart the Deployment again.
#
# This is for Kubernetes 1.36 and later. For 1.34 and 1.35, turn on the feature gate MutatingAdmissionPolicy
# and --runtime-config=admissionregistration.k8s.io/v1beta1=true, and change v1 to v1beta1 in both apiVersion lines.
#
# - It changes each pod of the cluster that has the volume var-files, unless the pod has the annotation
#   initbox/inject: "false". The name initbox-sidecars must be free in the pod, and the pod must be able to pull the image.
# - A variable in a sidecar's env, but not in its envFrom, wins over the policy's.
# - The first container serves metrics on port 18101, named initbox-1, the second on 18102, and so on. A sidecar
#   serves none if the pod has declared that port, or is on the host's network.
# - The binary is in /var/run/initbox, or in /var/run/initbox-sidecars if a sidecar has a mount there already.
# - It cannot see an image's ENTRYPOINT. So it skips a sidecar whose image starts the server by itself, or
#   whose arguments begin with anything but the server, an init, env or a shell. The pod's annotation
#   initbox/skipped names those: give each a command. Do so too if an ENTRYPOINT does not run its
#   arguments as a command, as busybox does not.
#
# The API server validates a pod after the policy has changed it, and failurePolicy does not cover
# that. So the policy adds a name, a path or a port only where that is free, and gives its installer
# the resources and the security context of a container that the pod already has.
apiVersion: admissionregistration.k8s.io/v1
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
    - name: has-not-opted-out
      expression: |
        !(object.metadata.?annotations[?"initbox/inject"].orValue("").lowerAscii() in ["false", "no", "off"])
  # A pod that the policy cannot handle runs as it did before.
  failurePolicy: Ignore
  # Run again after the webhooks, which may add a sidecar.
  reinvocationPolicy: IfNeeded
  variables:
    - name: image
      # Replace this with the name under which you pushed the image.
      expression: '"initbox"'

    # The pod's containers, followed by its init containers, which may be sidecars too. Most lists below have
    # one item for each item of "all". The lists "candidates", "sidecars" and "listeners" hold indexes into "all".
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
    - name: variableNames
      expression: variables.all.map(c, c.?env.orValue([]).map(e, e.name))
    - name: mountPaths
      expression: |
        variables.all.map(c, c.?volumeMounts.orValue([]).map(m, m.mountPath) + c.?volumeDevices.orValue([]).map(d, d.devicePath))

    # The index of the program among a container's words. It is 1 if they begin with "--", as arguments for tini may.
    - name: programAt
      expression: |
        variables.words.map(w, size(w) > 0 && w[0] == "--" ? 1 : 0)
    - name: programs
      expression: variables.words.transformList(i, w, w[?variables.programAt[i]].orValue(""))
    - name: startsWithServer
      expression: variables.programs.map(p, p.matches("^[^ ]*argocd-cmp-server$"))
    - name: mentionsServer
      expression: variables.words.map(w, w.exists(word, word.contains("argocd-cmp-server")))

    # The containers that keep running, look like a plugin's, and are not yet under initbox.
    - name: candidates
      expression: |
        variables.all.transformList(i, c,
          (i < variables.count || c.?restartPolicy.orValue("") == "Always") &&
          (variables.mentionsServer[i] || c.?volumeMounts.orValue([]).exists(m, m.name == "var-files") &&
            variables.mountPaths[i].exists(p, p.contains("cmp-server/plugins"))) &&
          !variables.words[i].map(word, string(word)).join(" ").matches("(^|[/ ])initbox[ -](init|entrypoint) "),
          i)
    - name: isInstalled
      expression: variables.all.exists(c, c.name == "initbox-sidecars" && "initbox-entrypoint" in c.?args.orValue([]))
    - name: nameIsFree
      expression: |
        !variables.all.exists(c, c.name == "initbox-sidecars") && !object.spec.volumes.exists(v, v.name == "initbox-sidecars")
    # The containers that get initbox. Without a command, the arguments go to an ENTRYPOINT that the
    # policy cannot see. So the arguments count as a command only if they begin with a well-known program.
    - name: sidecars
      expression: |
        variables.candidates.filter(i,
          variables.mentionsServer[i] &&
          (has(variables.all[i].command) || variables.startsWithServer[i] ||
            variables.programs[i].matches("(^|/)(tini|tini-static|dumb-init|catatonit|env|sh|ash|bash)$")) &&
          (variables.isInstalled || variables.nameIsFree) &&
          !variables.mountPaths[i].exists(p, p.contains("run/initbox-sidecars")))
    - name: skipped
      expression: variables.candidates.filter(i, !(i in variables.sidecars)).map(i, variables.all[i].name)

    - name: installerPath
      expression: '"/spec/initContainers/" + string(size(variables.all) - variables.count)'
    # The directory in which each sidecar finds the binary.
    - name: directories
      expression: |
        variables.mountPaths.map(paths,
          paths.exists(p, p.matches("^/*(var/+)?run/+initbox(/|$)")) ? "/var/run/initbox-sidecars" : "/var/run/initbox")
    # The sidecars that serve /metrics, which shows a leak long before a check fails. The containers of
    # a pod share their ports, and repo-server has 18100. On the host's network, pods share them too.
    - name: listeners
      expression: |
        variables.sidecars.filter(i,
          !object.spec.?hostNetwork.orValue(false) && !("INITBOX_LISTEN" in variables.variableNames[i]) &&
          !variables.all.exists(c, c.?ports.orValue([]).exists(p,
            p.containerPort == 18101 + i || p.?name.orValue("") == "initbox-" + string(1 + i))))
    # The variables that each sidecar is to have, unless its own env sets them. The preset is named, since a
    # shell may hide the server. An ENTRYPOINT of "sh -c" runs only its first argument, which will be initbox,
    # so INITBOX_PROGRAM has to name the server.
    - name: wanted
      expression: |
        variables.all.transformList(i, c, [["INITBOX_PRESET", "argocd-cmp-server"]] +
          (i in variables.listeners ? [["INITBOX_LISTEN", ":" + string(18101 + i)]] : []) +
          (!has(c.command) && variables.startsWithServer[i] ? [["INITBOX_PROGRAM", variables.programs[i]]] : []))

  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          // Put "initbox init --" before a sidecar's command.
          variables.sidecars.filter(i, has(variables.all[i].command)).map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/command",
            value: [variables.directories[i] + "/initbox", "init", "--"] + variables.all[i].command
          }) +
          // Without a command, put one word before the arguments. An ENTRYPOINT could take a flag for its own.
          variables.sidecars.filter(i, !has(variables.all[i].command)).map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/args/" + string(variables.programAt[i]),
            value: variables.directories[i] + "/initbox-entrypoint"
          }) +

          variables.sidecars.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/env",
            value: variables.all[i].?env.orValue([]) + variables.wanted[i]
              .filter(setting, !(setting[0] in variables.variableNames[i]))
              .map(setting, {"name": setting[0], "value": setting[1]})
          }) +

          variables.listeners.filter(i, !has(variables.all[i].ports)).map(i,
            JSONPatch{op: "add", path: variables.paths[i] + "/ports", value: []}) +
          variables.listeners.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/ports/-",
            value: Object.spec.containers.ports{name: "initbox-" + string(1 + i), containerPort: 18101 + i}
          }) +

          variables.sidecars.filter(i, !has(variables.all[i].volumeMounts)).map(i,
            JSONPatch{op: "add", path: variables.paths[i] + "/volumeMounts", value: []}) +
          variables.sidecars.map(i, JSONPatch{
            op: "add",
            path: variables.paths[i] + "/volumeMounts/-",
            value: Object.spec.containers.volumeMounts{name: "initbox-sidecars", mountPath: variables.directories[i], readOnly: true}
          }) +

          // Build the installer as the last init container, so that no index changes, and then move it to the front.
          (size(variables.sidecars) == 0 || variables.isInstalled ? [] :
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) + [
              // The binary has its own volume, since plugins can write to var-files.
              JSONPatch{op: "add", path: "/spec/volumes/-", value: Object.spec.volumes{
                name: "initbox-sidecars", emptyDir: Object.spec.volumes.emptyDir{}
              }},
              JSONPatch{op: "add", path: "/spec/initContainers/-", value: Object.spec.initContainers{
                name: "initbox-sidecars",
                image: variables.image,
                args: ["install", "--link", "initbox-entrypoint", "/var/run/initbox"],
                volumeMounts: [Object.spec.initContainers.volumeMounts{name: "initbox-sidecars", mountPath: "/var/run/initbox"}]
              }}
            ] +
            // The installer copies a sidecar's resources, so that the pod's totals and QoS class do not change.
            ((has(variables.all[variables.sidecars[0]].resources) ? ["/resources"] : []) +
              (has(variables.all[variables.sidecars[0]].securityContext) ? ["/securityContext"] : [])).map(field,
              JSONPatch{op: "copy", from: variables.paths[variables.sidecars[0]] + field, path: variables.installerPath + field}) +
            [JSONPatch{op: "move", from: variables.installerPath, path: "/spec/initContainers/0"}]) +

          (size(variables.skipped) == 0 ? [] :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
            [JSONPatch{op: "add", path: "/metadata/annotations/initbox~1skipped", value: variables.skipped.join(",")}])
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: initbox-sidecars
spec:
  policyName: initbox-sidecars
