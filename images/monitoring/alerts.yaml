# Without the Prometheus Operator, what is under "spec" is an ordinary rule file.
#
# Work comes in bursts and a leak never goes back. So the trends follow the lowest value of 15 minutes,
# which no burst moves, and ask it to rise twice, which no single step does.
#
# Containers share their pod's limit, and their node's. One that holds under a tenth of what counts
# against a limit is a bystander, and gets no alert for it.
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
            summary: "{{ or $labels.pod $labels.container_id $labels.cgroup $labels.instance }} has {{ $value }} zombies, and more each hour"
            description: >-
              Each zombie holds a PID. Run "initbox inspect" on the node to name their parent. If that is the
              container's PID 1, start it with "initbox init --". Any other parent must be fixed to wait for its children.

        # The value is the seconds that are left, at the rate of the last half hour. The rate of the
        # half hour before must give less than a day too, and a climb of under half an hour ends too soon to fire.
        - alert: InitboxPIDsRunningOut
          expr: |
            1800 * (initbox_pid_limit - min_over_time(initbox_pid_usage[15m]))
              / (min_over_time(initbox_pid_usage[15m]) - min_over_time(initbox_pid_usage[15m] offset 30m) > 0) < 86400
            and
            1800 * (initbox_pid_limit - min_over_time(initbox_pid_usage[15m]))
              / (min_over_time(initbox_pid_usage[15m] offset 30m) - min_over_time(initbox_pid_usage[15m] offset 1h) > 0) < 86400
            unless initbox_pid_usage > ignoring (source) group_left 10 * initbox_tasks
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ or $labels.pod $labels.container_id $labels.cgroup $labels.node $labels.instance }} runs out of PIDs in {{ humanizeDuration $value }} at this rate"
            description: >-
              Then its forks will fail. Run "initbox inspect" on the node to see who holds the PIDs, and the cure.
              Restarting that container buys time. If the growth is real work, raise the limit.

        - alert: InitboxPIDsNearLimit
          expr: |
            initbox_pid_usage / initbox_pid_limit > 0.8
            unless initbox_pid_usage > ignoring (source) group_left 10 * initbox_tasks
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ or $labels.pod $labels.container_id $labels.cgroup $labels.node $labels.instance }} uses {{ humanizePercentage $value }} of its PID limit"
            description: >-
              At the limit forks fail, and so do exec probes and "kubectl exec". Run "initbox inspect" on the node
              and keep its output, then restart the container that holds the PIDs. If they are real work, raise the limit.

        - alert: InitboxUnhealthy
          expr: initbox_healthy == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ or $labels.pod $labels.instance }} keeps failing its check, and nothing restarts it"
            description: Read http://{{ $labels.instance }}/healthz, which names the cause and the cure.

        # The two minutes allow for the scrape interval, and for clocks that differ.
        - alert: InitboxCheckStopped
          expr: time() - initbox_check_timestamp_seconds > 3 * initbox_check_interval_seconds + 120
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ or $labels.pod $labels.node $labels.instance }} has finished no check for {{ humanizeDuration $value }}"
            description: >-
              Its metrics and /healthz are stale, and its watchdog cannot act. Look for an --http target that hangs
              under a long --http-timeout, a stop that never ends, or a wrong clock on the node. Then restart the pod.

        # The operator names each job after its PodMonitor.
        - alert: InitboxNotAnswering
          expr: up{job=~"(.*/)?initbox(-inspect)?"} == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ or $labels.pod $labels.node $labels.instance }} does not answer Prometheus, so a leak there goes unseen"
            description: >-
              Look in the pod's log for "cannot listen": the containers of a pod need a port each. Otherwise see that
              the pod runs, and that its network policy lets Prometheus reach {{ $labels.instance }}.
