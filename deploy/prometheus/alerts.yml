# docs/dashboard.md says what to do about each alert. Both models see the same plant, so only Cobweb alerts.
groups:
  - name: stream-cluster
    rules:
      # Workers come and go, and an address may pass to another group. These records keep each sample's group.

      # A stuck worker goes on showing its old model after another has taken over.
      - record: instance:stream_cluster_leader:freshest
        expr: |
          group by (group, job, instance) (bottomk by (group) (1,
            (stream_cluster_poll_age_seconds and on (job, instance) stream_cluster_leader == 1)
            * on (job, instance) group_left (group) stream_cluster_worker_info))
      - record: cluster:stream_cluster_drift_spreads:leader
        expr: |
          max by (group, cluster) (stream_cluster_cluster_drift_spreads{model="cobweb"}
            * on (job, instance) group_left (group) instance:stream_cluster_leader:freshest)
      - record: cluster:stream_cluster_readings_before_birth:leader
        expr: |
          max by (group, cluster) (
            (stream_cluster_readings_learned
              - on (job, instance) group_right stream_cluster_cluster_age_readings{model="cobweb"})
            * on (job, instance) group_left (group) instance:stream_cluster_leader:freshest)
      - record: cluster:stream_cluster_event_timestamp_seconds:max
        expr: |
          max by (group, cluster, kind) (label_replace(
            stream_cluster_event_timestamp_seconds{model="cobweb"}
              * on (job, instance) group_left (group) stream_cluster_worker_info,
            "cluster", "$1", "id", "(.*)"))
      - record: instance:stream_cluster_messages:total
        expr: stream_cluster_messages_total * on (job, instance) group_left (group) stream_cluster_worker_info
      - record: instance:stream_cluster_labels:total
        expr: stream_cluster_labels_total * on (job, instance) group_left (group) stream_cluster_worker_info
      - record: instance:stream_cluster_outliers:total
        expr: |
          stream_cluster_outliers_total{model="cobweb"}
            * on (job, instance) group_left (group) stream_cluster_worker_info
      - record: instance:stream_cluster_dead_letters:total
        expr: stream_cluster_dead_letters_total * on (job, instance) group_left (group) stream_cluster_worker_info

      # A `drifted` event shows that the move is beyond chance, and lets the alert end once the cluster settles.
      - alert: StreamClusterDrift
        expr: |
          last_over_time(cluster:stream_cluster_drift_spreads:leader[2m]) >= 2
          and on (group, cluster)
          max_over_time(cluster:stream_cluster_event_timestamp_seconds:max{kind="drifted"}[1d]) > time() - 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Cluster {{ $labels.cluster }} of {{ $labels.group }} has moved {{ printf "%.1f" $value }} spreads
            {{- with printf `topk(1, abs(stream_cluster_cluster_field_drift_spreads{model="cobweb", cluster=%q})
            and on (job, instance) instance:stream_cluster_leader:freshest{group=%q})` $labels.cluster $labels.group
            | query }}, most in {{ . | first | label "field" }}{{ end }}.

      # A cluster with a reading among the model's first 1,000 was there from the start.
      - alert: StreamClusterNewCluster
        expr: |
          last_over_time(cluster:stream_cluster_readings_before_birth:leader[2m]) > 1000
          and on (group, cluster)
          max_over_time(cluster:stream_cluster_event_timestamp_seconds:max{kind=~"born|split"}[1h]) > time() - 3600
        labels:
          severity: info
        annotations:
          summary: Cluster {{ $labels.cluster }} of {{ $labels.group }} is a regime that has not been seen before.

      # Ten outliers are 5% of 200 readings. A stream with fewer in ten minutes is judged over three hours.
      - alert: StreamClusterOutlierSurge
        expr: |
          (sum by (group) (increase(instance:stream_cluster_outliers:total[10m])) >= 10)
            / sum by (group) (increase(instance:stream_cluster_labels:total[10m])) > 0.05
          or
          (sum by (group) (increase(instance:stream_cluster_outliers:total[3h])) >= 10)
            / sum by (group) (increase(instance:stream_cluster_labels:total[3h])) > 0.05
            and sum by (group) (increase(instance:stream_cluster_labels:total[10m])) < 200
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanizePercentage $value }} of the recent readings of {{ $labels.group }} fit no cluster."

      - alert: StreamClusterDeadLetters
        expr: |
          sum by (group) (increase(instance:stream_cluster_dead_letters:total[15m]))
            / sum by (group) (increase(instance:stream_cluster_messages:total[15m])) > 0.01
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ humanizePercentage $value }} of the recent messages of {{ $labels.group }} could not be read
            {{- with printf `topk(1, sum by (reason)
            (increase(instance:stream_cluster_dead_letters:total{group=%q}[15m])))` $labels.group
            | query }}, most often as {{ . | first | label "reason" }}{{ end }}.

      # More messages wait than the group has handled in the last five minutes.
      - alert: StreamClusterLag
        expr: |
          sum by (group) (max by (group, partition) (
            stream_cluster_lag_messages * on (job, instance) group_left (group) stream_cluster_worker_info)) > 100
          > sum by (group) (increase(instance:stream_cluster_messages:total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ humanize $value }} messages wait for {{ $labels.group }}, which is over five minutes of work."

      # The average also catches a worker that is ready for a moment between two failures.
      - alert: StreamClusterWorkerStalled
        expr: |
          (avg_over_time(stream_cluster_ready[3m]) < 0.5)
            * on (job, instance) group_left (group) stream_cluster_worker_info
        for: 10m
        labels:
          severity: critical
          cause: not ready
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.group }} has not been ready for ten minutes.

      # A worker that is not ready may be compiling, which holds up its loop.
      - alert: StreamClusterWorkerStalled
        expr: |
          (stream_cluster_poll_age_seconds > 120 and on (job, instance) stream_cluster_ready == 1)
            * on (job, instance) group_left (group) stream_cluster_worker_info
        for: 1m
        labels:
          severity: critical
          cause: not polling
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.group }} has been stuck for {{ humanizeDuration $value }}.

      # Commit age alone also grows on a quiet topic.
      - alert: StreamClusterWorkerStalled
        expr: |
          (stream_cluster_commit_age_seconds > 120 and on (job, instance) stream_cluster_lag_messages > 0)
            * on (job, instance) group_left (group) stream_cluster_worker_info
        for: 3m
        labels:
          severity: critical
          cause: not committing
        annotations:
          summary: >-
            Worker {{ $labels.instance }} of {{ $labels.group }} has messages waiting, but has committed none for
            {{ humanizeDuration $value }}.

      - alert: StreamClusterWorkerStalled
        expr: |
          group by (group) (last_over_time(stream_cluster_worker_info[1d]))
          unless group by (group) (stream_cluster_worker_info)
        for: 3m
        labels:
          severity: critical
          cause: no workers
        annotations:
          summary: Prometheus reaches no worker of {{ $labels.group }}.
