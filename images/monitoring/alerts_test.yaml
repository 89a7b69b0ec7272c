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

  - name: live orphans leak, with no limit in sight
    interval: 1m
    input_series:
      - {series: 'initbox_leftover_tasks{pod="two-a-minute"}', values: 0+2x720}
      - {series: 'initbox_leftover_tasks{pod="hourly-job"}', values: 10x59 20x59 30x59 40x59}
      - {series: 'initbox_leftover_tasks{pod="under-bursts"}', values: 0+1x49 900x9 60+1x49 900x9 120+1x49 900x9}
      - {series: 'initbox_leftover_tasks{pod="cured"}', values: 0+2x170 1x10}
    promql_expr_test:
      - expr: count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 175m
        exp_samples:
          - {labels: '{alertname="InitboxLeftoversKeepGrowing", pod="two-a-minute"}', value: 1}
          - {labels: '{alertname="InitboxLeftoversKeepGrowing", pod="hourly-job"}', value: 1}
          - {labels: '{alertname="InitboxLeftoversKeepGrowing", pod="under-bursts"}', value: 1}
      - expr: sum(count_over_time(ALERTS{alertstate="firing", pod="two-a-minute"}[9h30s])) # It never pauses.
        eval_time: 12h
        exp_samples: [{labels: '{}', value: 541}]

  - name: the largest group of that very container is named, also when the lead has just changed
    interval: 1m
    input_series:
      - {series: 'initbox_leftover_tasks{instance="init", pod="a", container="plugin"}', values: 0+2x180}
      - {series: 'initbox_leftover_tasks_by_name{instance="init", pod="a", container="plugin", name="ssh"}', values: 178x180}
      - {series: 'initbox_leftover_tasks_by_name{instance="init", pod="a", container="plugin", name="gpg-agent", origin="payments"}', values: 2+1x180}
      - {series: 'initbox_leftover_tasks{instance="node", pod="b", container="web", container_id="1"}', values: 0+2x180}
      - {series: 'initbox_leftover_tasks_by_name{instance="node", pod="b", container="web", container_id="1", name="chrome"}', values: 0+2x180}
      - {series: 'initbox_leftover_tasks_by_name{instance="node", pod="b", container="steady", container_id="2", name="java"}', values: 900x180}
      - {series: 'initbox_leftover_tasks{instance="node", cgroup="/a-b"}', values: 0+2x180}
    alert_rule_test:
      - alertname: InitboxLeftoversKeepGrowing
        eval_time: 180m
        exp_alerts:
          - exp_labels: {instance: init, pod: a, container: plugin, severity: warning}
            exp_annotations:
              summary: a/plugin has 330 tasks in live orphans, and more each hour; the largest group is gpg-agent from payments
              description: &leftovers >-
                Something leaves processes running, and reaping does not end them. Run the script that starts them under
                "initbox wrap", or give the init --max-orphan-age. That also ends a detached job that you want, unless --keep names it.
          - exp_labels: {instance: node, pod: b, container: web, container_id: "1", severity: warning}
            exp_annotations:
              summary: b/web has 330 tasks in live orphans, and more each hour; the largest group is chrome
              description: *leftovers
          - exp_labels: {instance: node, cgroup: /a-b, severity: warning}
            exp_annotations:
              summary: /a-b has 330 tasks in live orphans, and more each hour
              description: *leftovers

  - name: an orphan blocks, and an exporter is blind
    interval: 1m
    input_series:
      - {series: 'initbox_blocking_orphans{pod="repo-server"}', values: 0x9 1x20}
      - {series: 'initbox_unreadable_processes{node="selinux"}', values: 412x30}
    promql_expr_test:
      - expr: count by (alertname, pod, node) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="InitboxBlockingOrphan", pod="repo-server"}', value: 1}
          - {labels: '{alertname="InitboxInspectIsBlind", node="selinux"}', value: 1}

  - name: forks are refused
    interval: 1m
    input_series:
      - {series: 'initbox_forks_refused_total{pod="burst", container="app"}', values: 0x29 405x30}
      - {series: 'initbox_forks_refused_total{pod="once", container="app"}', values: 7x29 8x30}
      - {series: 'initbox_forks_refused_total{pod="port-on-init-container"}', values: 0x29 405x30}
      - {series: 'initbox_forks_refused_total{pod="before-first-scrape", container="app"}', values: _x30 405x30}
      - {series: 'initbox_start_time_seconds{pod="before-first-scrape", container="app"}', values: _x30 1790x30}
      - {series: 'initbox_forks_refused_total{pod="from-the-node", container="app", container_id="1"}', values: 0x29 405x30}
      - {series: 'initbox_forks_refused_total{pod="from-the-node", container_id="sandbox"}', values: 0x29 405x2 stale}
      - {series: 'initbox_forks_refused_total{container_id="docker"}', values: 0x29 405x30}
      - {series: 'initbox_forks_refused_total{pod="new-to-the-node", container="app", container_id="2"}', values: _x30 405x30}
      - {series: 'initbox_forks_refused_total{pod="new-to-the-node", container_id="its-sandbox"}', values: _x30 405x30}
      - {series: 'initbox_forks_refused_total{pod="long-ago", container="app", container_id="3", instance="old"}', values: 9x10 stale}
      - {series: 'initbox_forks_refused_total{pod="long-ago", container="app", container_id="3", instance="rolled-out"}', values: _x30 9x30}
    promql_expr_test:
      - expr: count by (pod, container_id) (ALERTS{alertstate="firing", alertname="InitboxForksRefused"})
        eval_time: 35m
        exp_samples:
          - {labels: '{pod="burst"}', value: 1}
          - {labels: '{pod="once"}', value: 1}
          - {labels: '{pod="port-on-init-container"}', value: 1}
          - {labels: '{pod="before-first-scrape"}', value: 1}
          - {labels: '{pod="from-the-node", container_id="1"}', value: 1}
          - {labels: '{container_id="docker"}', value: 1}
          - {labels: '{pod="new-to-the-node", container_id="2"}', value: 1}
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: a cure is needed again and again
    interval: 1m
    input_series:
      - {series: 'initbox_start_time_seconds{pod="half-hourly"}', values: 0x28 stale 1800x28 stale 3600x28 stale 5400x28 stale 7200x28 stale}
      - {series: 'initbox_start_time_seconds{pod="deleted"}', values: 0x9 600x9 1200x9 1800x9 stale}
      - {series: 'initbox_max_age_ended_total{pod="hung-remote"}', values: 0x29 3x29 6x29 9x29 12x29}
      - {series: 'initbox_max_age_ended_total{pod="deleted"}', values: 0x9 3x9 6x9 9x9 stale}
      - {series: 'initbox_stuck_ended_total{pod="silent-remote"}', values: 0x29 1x29 2x29 3x29 4x29}
      - {series: 'initbox_stuck_ended_total{pod="one-outage"}', values: 0x29 40x120}
      - {series: 'initbox_orphans_ended_total{pod="endless-gc"}', values: 0x29 1x29 2x29 3x29 4x29}
      - {series: 'initbox_orphans_ended_total{pod="one-outage"}', values: 0x29 40x120}
    promql_expr_test:
      - expr: count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 119m # The container is between two lives.
        exp_samples:
          - {labels: '{alertname="InitboxKeepsRestarting", pod="half-hourly"}', value: 1}
          - {labels: '{alertname="InitboxMaxAgeKeepsEnding", pod="hung-remote"}', value: 1}
          - {labels: '{alertname="InitboxStuckKeepsEnding", pod="silent-remote"}', value: 1}
          - {labels: '{alertname="InitboxOrphanAgeKeepsEnding", pod="endless-gc"}', value: 1}

  - name: the forecast follows --max-pids until the container has outgrown it
    interval: 1m
    input_series:
      - {series: 'initbox_tasks{pod="p", container="c"}', values: 30+2x240}
      - {series: 'initbox_pid_usage{pod="p", container="c", source="max-pids"}', values: 30+2x240}
      - {series: 'initbox_pid_limit{pod="p", container="c", source="max-pids"}', values: 360x240}
    alert_rule_test:
      - alertname: InitboxPIDsRunningOut
        eval_time: 120m
        exp_alerts:
          - exp_labels: {pod: p, container: c, source: max-pids, severity: warning}
            exp_annotations:
              summary: p/c reaches its --max-pids in 1h 0m 0s at this rate
              description: >-
                Then its check will fail. Run "initbox inspect" on the node to see who holds the PIDs, and the cure.
                If the growth is real work, raise the limit. Otherwise replacing the pod buys time.
                If the pod has an Argo CD plugin sidecar, stopping it can make Argo CD prune: first read
                "Do not restart a sidecar" in initbox's docs/argocd.md.
    promql_expr_test:
      - {expr: ALERTS, eval_time: 200m, exp_samples: []}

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
      - {series: 'initbox_leftover_tasks{pod="growing-bursts"}', values: 0x39 200x19 0x39 400x19 0x39 800x19 0x39 1600x19 0x59}
      - {series: 'initbox_leftover_tasks{pod="one-step"}', values: 0x149 50x149}
      - {series: 'initbox_leftover_tasks{pod="one-slow-step"}', values: 0x149 0+10x25 250x124}
      - {series: 'initbox_leftover_tasks{pod="a-daemon-gains-threads"}', values: 40x59 42x59 44x59 46x59 48x59}
      - {series: 'initbox_blocking_orphans{pod="ended-in-time"}', values: 0x99 1x3 0x99 1x3 0x91}
      - {series: 'initbox_forks_refused_total{pod="long-ago"}', values: _x99 405x200}
      - {series: 'initbox_start_time_seconds{pod="long-ago"}', values: _x99 0x200}
      - {series: 'initbox_forks_refused_total{pod="one-restart"}', values: 0x299}
      - {series: 'initbox_start_time_seconds{pod="one-restart"}', values: 0x98 stale 6000x199}
      - {series: 'initbox_start_time_seconds{pod="two-restarts"}', values: 0x99 6000x9 6600x189}
      - {series: 'initbox_start_time_seconds{pod="before-a-rollout"}', values: 0x99 stale}
      - {series: 'initbox_start_time_seconds{pod="after-a-rollout"}', values: _x99 5900x200}
      - {series: 'initbox_max_age_ended_total{pod="one-large-tree"}', values: 0x98 1 4 30x198}
      - {series: 'initbox_max_age_ended_total{pod="two-endings-and-a-restart"}', values: 0x49 3x49 0x49 3x149}
      - {series: 'initbox_unreadable_processes{node="blips"}', values: 0x99 2x4 0x194}
      - {series: 'initbox_pid_usage{pod="steady", source="max-pids"}', values: 90x299}
      - {series: 'initbox_pid_limit{pod="steady", source="max-pids"}', values: 100x299}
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
      - {series: 'initbox_pid_usage{pod="repo-server", container="plugin"}', values: 15+1x120}
      - {series: 'initbox_pid_limit{pod="repo-server", container="plugin"}', values: 720x120}
    alert_rule_test:
      - alertname: InitboxPIDsRunningOut
        eval_time: 120m
        exp_alerts:
          - exp_labels: {pod: repo-server, container: plugin, severity: warning}
            exp_annotations:
              summary: repo-server/plugin runs out of PIDs in 10h 0m 0s at this rate
              description: >-
                Then its forks will fail. Run "initbox inspect" on the node to see who holds the PIDs, and the cure.
                If the growth is real work, raise the limit. Otherwise replacing the pod buys time.
                If the pod has an Argo CD plugin sidecar, stopping it can make Argo CD prune: first read
                "Do not restart a sidecar" in initbox's docs/argocd.md.
