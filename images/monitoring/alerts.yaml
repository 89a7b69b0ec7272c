# Without the Prometheus Operator, what is under "spec" is an ordinary rule file.
#
# Work comes in bursts, while a leak only grows. So the alerts on growth follow a metric's lowest value in
# 15 minutes, which a burst does not move. That value must rise in two periods in a row, so one jump is not enough.
#
# Containers share their pod's PID limit, and their node's. A container that holds under a tenth of the
# tasks that count against a limit gets no alert for that limit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: initbox
spec:
  groups:
    - name: initbox
      rules:
        - alert: InitboxZombiesKeepGrowing
          expr: |
            min_over_time(initbox_zombies[15m]) >= 20
            and min_over_time(initbox_zombies[15m]) > min_over_time(initbox_zombies[15m] offset 1h)
            and min_over_time(initbox_zombies[15m] offset 1h) > min_over_time(initbox_zombies[15m] offset 2h)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.container_id $labels.cgroup $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              has {{ $value }} zombies, and more each hour
            description: >-
              Each zombie holds a PID. Run "initbox inspect" on the node to name their parent. If that is the
              container's PID 1, start it with "initbox init --". Any other parent must be fixed to wait for its children.

        # A wanted daemon gains a thread now and then, so the lowest value must rise by five each hour.
        # The summary gets the largest group from a query. As a label of the alert, the group's name would
        # start the alert anew whenever another group became the largest.
        - alert: InitboxLeftoversKeepGrowing
          expr: |
            min_over_time(initbox_leftover_tasks[15m]) >= 20
            and min_over_time(initbox_leftover_tasks[15m]) - min_over_time(initbox_leftover_tasks[15m] offset 1h) >= 5
            and min_over_time(initbox_leftover_tasks[15m] offset 1h) - min_over_time(initbox_leftover_tasks[15m] offset 2h) >= 5
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.container_id $labels.cgroup $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              has {{ $value }} tasks in live orphans, and more each hour
              {{- range printf "topk(1, initbox_leftover_tasks_by_name{instance=%q, container_id=%q, cgroup=%q})"
              $labels.instance $labels.container_id $labels.cgroup | query }};
              the largest group is {{ .Labels.name }}{{ with .Labels.origin }} from {{ . }}{{ end }}{{ end }}
            description: >-
              Something leaves processes running, and reaping does not end them. Run the script that starts them under
              "initbox wrap", or give the init --max-orphan-age. That also ends a detached job that you want, unless --keep names it.

        - alert: InitboxBlockingOrphan
          expr: initbox_blocking_orphans > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              waits for an orphan that makes no progress
            description: >-
              A workload that reads that pipe to its end waits as long as the orphan lives, and may pass its probes meanwhile.
              The container's log names the orphan. Set --stuck-after, and the init will cure the next one. Do not end it by
              hand in an Argo CD repo-server that has plugins: that can make Argo CD prune.

        # The alert's value is the seconds until the limit is reached, at the rate of the last half hour.
        # The rate of the half hour before must also reach the limit within a day, so a climb that lasts under
        # half an hour does not fire. A container that has outgrown --max-pids gets no forecast: its check fails.
        - alert: InitboxPIDsRunningOut
          expr: |
            1800 * (initbox_pid_limit - min_over_time(initbox_pid_usage[15m]) >= 0)
              / (min_over_time(initbox_pid_usage[15m]) - min_over_time(initbox_pid_usage[15m] offset 30m) > 0) < 86400
            and
            1800 * (initbox_pid_limit - min_over_time(initbox_pid_usage[15m]))
              / (min_over_time(initbox_pid_usage[15m] offset 30m) - min_over_time(initbox_pid_usage[15m] offset 1h) > 0) < 86400
            unless initbox_pid_usage > ignoring (source) group_left 10 * initbox_tasks
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.container_id $labels.cgroup $labels.node $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              {{ if eq $labels.source "max-pids" }}reaches its --max-pids{{ else }}runs out of PIDs{{ end }}
              in {{ humanizeDuration $value }} at this rate
            description: >-
              Then its {{ if eq $labels.source "max-pids" }}check{{ else }}forks{{ end }} will fail.
              Run "initbox inspect" on the node to see who holds the PIDs, and the cure.
              If the growth is real work, raise the limit. Otherwise replacing the pod buys time.
              If the pod has an Argo CD plugin sidecar, stopping it can make Argo CD prune: first read
              "Do not restart a sidecar" in initbox's docs/argocd.md.

        # No fork fails at --max-pids, so this critical alert leaves that limit out.
        - alert: InitboxPIDsNearLimit
          expr: |
            initbox_pid_usage{source!="max-pids"} / initbox_pid_limit > 0.8
            unless initbox_pid_usage > ignoring (source) group_left 10 * initbox_tasks
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.container_id $labels.cgroup $labels.node $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              uses {{ humanizePercentage $value }} of its PID limit
            description: >-
              At the limit forks fail, and so do exec probes and "kubectl exec". Run "initbox inspect" on the node
              and keep its output. If the PIDs are real work, raise the limit. Otherwise replace the pod that holds them.
              If the pod has an Argo CD plugin sidecar, stopping it can make Argo CD prune: first read
              "Do not restart a sidecar" in initbox's docs/argocd.md.

        # increase() needs an earlier sample. So any count above 0 fires for an init that has just started, and for a
        # container that the DaemonSet sees for the first time. The container's id outlasts a rollout of the DaemonSet.
        # The last "unless" leaves out a pod's sandbox, which has no name, never forks, and only repeats its pod's count.
        - alert: InitboxForksRefused
          expr: |
            (
              initbox_forks_refused_total > 0 and time() - initbox_start_time_seconds < 900
              or initbox_forks_refused_total{container_id!=""} > 0
                unless on (container_id) last_over_time(initbox_forks_refused_total[1d] offset 15m)
              or increase(initbox_forks_refused_total[15m]) > 0
            )
            unless last_over_time(initbox_forks_refused_total{pod!="", container="", container_id!=""}[15m])
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.container_id $labels.cgroup $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              is under a PID limit that has refused forks, about {{ printf "%.0f" $value }}
            description: >-
              Work may have failed, though every check passes. The containers of a pod share its limit, so another may have
              filled it. Run "initbox inspect" on the node. If that shows no leak, it was a burst: raise the limit, or run fewer jobs at once.
              {{- if or $labels.container_id $labels.cgroup }} This count is the node's, and includes the one fork that is
              refused each time a check of initbox finds too few PIDs free. If the DaemonSet is new, the forks may be as old as the container.{{ end }}

        # A rollout counts as no restart, since new pods have new series.
        # last_over_time() ends the alert of a pod that has gone.
        - alert: InitboxKeepsRestarting
          expr: |
            changes(initbox_start_time_seconds[4h]) >= 3
            and last_over_time(initbox_start_time_seconds[15m])
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              has restarted {{ $value }} times in 4 hours
            description: >-
              Read its last state in "kubectl describe pod". Exit code 123 is initbox's own, and the message there names the
              cause. If it is an Argo CD plugin sidecar, each restart can make Argo CD prune: read
              "Do not restart a sidecar" in initbox's docs/argocd.md.

        # One outage can add many to each of the next three counters. So their alerts count the periods of
        # 10 minutes in which the counter rose.
        - alert: InitboxStuckKeepsEnding
          expr: |
            count_over_time((initbox_stuck_ended_total > initbox_stuck_ended_total offset 10m)[4h:10m]) >= 3
            and last_over_time(initbox_stuck_ended_total[15m])
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              keeps ending jobs that are stuck
            description: >-
              The work of each one fails, and the container's log names them. Mend what they wait for, such as a git remote
              that does not answer.

        - alert: InitboxOrphanAgeKeepsEnding
          expr: |
            count_over_time((initbox_orphans_ended_total > initbox_orphans_ended_total offset 10m)[4h:10m]) >= 3
            and last_over_time(initbox_orphans_ended_total[15m])
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              keeps ending orphans for their age
            description: >-
              The container's log names them. If scripts leave them, run those under "initbox wrap". --max-orphan-age
              also ends a detached job that you want, such as git's gc: if they are at work, use --stuck-after in its place.

        - alert: InitboxMaxAgeKeepsEnding
          expr: |
            count_over_time((initbox_max_age_ended_total > initbox_max_age_ended_total offset 10m)[4h:10m]) >= 3
            and last_over_time(initbox_max_age_ended_total[15m])
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              keeps ending processes for --max-age
            description: >-
              The work of each one fails, and the container's log names them. If they hang, mend what they wait for, such as
              a git remote that does not answer. If they are only slow, use --stuck-after in its place.

        - alert: InitboxUnhealthy
          expr: initbox_healthy == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              keeps failing its check, and nothing restarts it
            description: Read http://{{ $labels.instance }}/healthz, which names the cause and the cure.

        # The two minutes allow for the scrape interval, and for clocks that differ.
        - alert: InitboxCheckStopped
          expr: time() - initbox_check_timestamp_seconds > 3 * initbox_check_interval_seconds + 120
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.node $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              has finished no check for {{ humanizeDuration $value }}
            description: >-
              Its metrics and /healthz are stale, and its watchdog cannot act. Look for an --http target that hangs
              under a long --http-timeout, a stop that never ends, or a wrong clock on the node. Then replace the pod.
              If the pod has an Argo CD plugin sidecar, stopping it can make Argo CD prune: first read
              "Do not restart a sidecar" in initbox's docs/argocd.md.

        - alert: InitboxInspectIsBlind
          expr: initbox_unreadable_processes > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              inspect on {{ or $labels.node $labels.instance }} may not read {{ $value }} of the processes, so a leak there can go unseen
            description: >-
              The usual causes are SELinux under containerd, and hidepid on the node's /proc.
              The settings for each are under "What the DaemonSet needs" in initbox's docs/monitoring.md.

        # The Prometheus Operator names each job after its PodMonitor.
        - alert: InitboxNotAnswering
          expr: up{job=~"(.*/)?initbox(-inspect)?"} == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ or $labels.pod $labels.node $labels.instance }}{{ with $labels.container }}/{{ . }}{{ end }}
              does not answer Prometheus, so a leak there goes unseen
            description: >-
              Look in the pod's log for "cannot listen": the containers of a pod need a port each. Otherwise see that
              the pod runs, and that its network policy lets Prometheus reach {{ $labels.instance }}.
