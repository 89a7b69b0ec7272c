# For "promtool test rules". "make test-monitoring" takes rules.yaml out of alerts.yaml, and runs it.
# A series has a sample each minute: 5+2x60 is 5, 7, 9 and so on for an hour.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: zombies leak, with no limit in sight
    interval: 1m
    input_series:
      - {series: 'initbox_zombies{pod="steady"}', values: 0+3x180}
      - {series: 'initbox_zombies{pod="one-an-hour"}', values: 30x59 31x59 32x59 33x59}
      - {series: 'initbox_zombies{pod="under-bursts"}', values: 0+1x49 900x9 60+1x49 900x9 120+1x49 900x9}
      - {series: 'initbox_zombies{pod="restarted"}', values: 0+3x170 0x10}
    promql_expr_test:
      - expr: count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 175m
        exp_samples:
          - {labels: '{alertname="InitboxZombiesKeepGrowing", pod="steady"}', value: 1}
          - {labels: '{alertname="InitboxZombiesKeepGrowing", pod="one-an-hour"}', value: 1}
          - {labels: '{alertname="InitboxZombiesKeepGrowing", pod="under-bursts"}', value: 1}

  - name: tasks leak toward a limit
    interval: 1m
    input_series:
      - {series: 'initbox_pid_usage{pod="in-20-hours"}', values: 100+1x120}
      - {series: 'initbox_pid_limit{pod="in-20-hours"}', values: 1400x120}
      - {series: 'initbox_pid_usage{pod="in-28-hours"}', values: 100+1x120}
      - {series: 'initbox_pid_limit{pod="in-28-hours"}', values: 1900x120}
      - {series: 'initbox_pid_usage{node="worker", source="node"}', values: 900+100x120}
      - {series: 'initbox_pid_limit{node="worker", source="node"}', values: 32768x120}
    promql_expr_test:
      - expr: count by (alertname, pod, node) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="InitboxPIDsRunningOut", pod="in-20-hours"}', value: 1}
          - {labels: '{alertname="InitboxPIDsRunningOut", node="worker"}', value: 1}

  - name: a sudden leak fills the pod
    interval: 1m
    input_series:
      - {series: 'initbox_pid_usage{pod="full", source="cgroup"}', values: 20x9 120x20}
      - {series: 'initbox_pid_limit{pod="full", source="cgroup"}', values: 120x30}
      - {series: 'initbox_pid_usage{pod="full", source="rlimit"}', values: 20x9 120x20}
      - {series: 'initbox_pid_limit{pod="full", source="rlimit"}', values: 4096x30}
      - {series: 'initbox_healthy{pod="full"}', values: 1x9 0x20}
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="InitboxPIDsNearLimit", source="cgroup"}', value: 1}
      - expr: count by (pod) (ALERTS{alertstate="firing", alertname="InitboxUnhealthy"})
        eval_time: 20m
        exp_samples:
          - {labels: '{pod="full"}', value: 1}

  - name: of the containers under one limit, only the one that fills it is named
    interval: 1m
    input_series:
      - {series: 'initbox_tasks{container="plugin"}', values: 500+4x120}
      - {series: 'initbox_pid_usage{container="plugin", source="parent-cgroup"}', values: 512+4x120}
      - {series: 'initbox_pid_limit{container="plugin", source="parent-cgroup"}', values: 1000x120}
      - {series: 'initbox_tasks{container="server"}', values: 12x120}
      - {series: 'initbox_pid_usage{container="server", source="parent-cgroup"}', values: 512+4x120}
      - {series: 'initbox_pid_limit{container="server", source="parent-cgroup"}', values: 1000x120}
    promql_expr_test:
      - expr: count by (alertname, container) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="InitboxPIDsNearLimit", container="plugin"}', value: 1}
          - {labels: '{alertname="InitboxPIDsRunningOut", container="plugin"}', value: 1}

  - name: checks and exporters stop
    interval: 1m
    input_series:
      - {series: 'initbox_check_timestamp_seconds{pod="hung"}', values: 0+60x10 600x20}
      - {series: 'initbox_check_interval_seconds{pod="hung"}', values: 10x30}
      - {series: 'up{job="monitoring/initbox-inspect", node="worker"}', values: 1x9 0x20}
      - {series: 'up{job="monitoring/another"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, pod, node) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="InitboxCheckStopped", pod="hung"}', value: 1}
          - {labels: '{alertname="InitboxNotAnswering", node="worker"}', value: 1}

  - name: healthy work never fires anything
    interval: 1m
    input_series:
      - {series: 'initbox_zombies{pod="growing-bursts"}', values: 0x39 200x19 0x39 400x19 0x39 800x19 0x39 1600x19 0x59}
      - {series: 'initbox_zombies{pod="one-step"}', values: 0x149 50x149}
      - {series: 'initbox_zombies{pod="always-some"}', values: 40x299}
      - {series: 'initbox_zombies{pod="a-handful"}', values: 1x59 2x59 3x59 4x59 5x59}
      - {series: 'initbox_pid_usage{pod="bursts"}', values: 30x25 990x3 30x25 990x3 30x19 500x9 30x19 600x9 30x19 700x9 30x149}
      - {series: 'initbox_pid_limit{pod="bursts"}', values: 1000x299}
      - {series: 'initbox_pid_usage{pod="warms-up"}', values: 10+20x20 410x279}
      - {series: 'initbox_pid_limit{pod="warms-up"}', values: 1000x299}
      - {series: 'initbox_pid_usage{pod="a-long-job"}', values: 30x99 30+30x20 630x99 30x79}
      - {series: 'initbox_pid_limit{pod="a-long-job"}', values: 1000x299}
      - {series: 'initbox_pid_usage{pod="drains"}', values: 700-2x299}
      - {series: 'initbox_pid_limit{pod="drains"}', values: 1000x299}
      - {series: 'initbox_healthy{pod="blips"}', values: 1x99 0x4 1x194}
      - {series: 'initbox_check_timestamp_seconds{pod="clock-is-behind"}', values: -90+60x299}
      - {series: 'initbox_check_interval_seconds{pod="clock-is-behind"}', values: 10x299}
      - {series: 'initbox_check_timestamp_seconds{pod="hourly"}', values: 0x59 3600x59 7200x59 10800x59 14400x59}
      - {series: 'initbox_check_interval_seconds{pod="hourly"}', values: 3600x299}
      - {series: 'up{job="monitoring/initbox", pod="starts-slowly"}', values: 0x9 1x289}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[5h])
        eval_time: 299m
        exp_samples: []

  - name: an alert says who, how soon and what to do
    interval: 1m
    input_series:
      - {series: 'initbox_pid_usage{pod="repo-server"}', values: 15+1x120}
      - {series: 'initbox_pid_limit{pod="repo-server"}', values: 720x120}
    alert_rule_test:
      - alertname: InitboxPIDsRunningOut
        eval_time: 120m
        exp_alerts:
          - exp_labels: {pod: repo-server, severity: warning}
            exp_annotations:
              summary: repo-server runs out of PIDs in 10h 0m 0s at this rate
              description: >-
                Then its forks will fail. Run "initbox inspect" on the node to see who holds the PIDs, and the cure.
                Restarting that container buys time. If the growth is real work, raise the limit.
