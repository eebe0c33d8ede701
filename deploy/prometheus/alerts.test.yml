# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: Drift fires for a far move that is beyond chance, and outlasts a change of leader
    interval: 1m
    input_series:
      # Worker a leads for 12 minutes, and b from a minute later.
      - {series: 'stream_cluster_worker_info{instance="a", group="pumps"}', values: 1x11 stale}
      - {series: 'stream_cluster_leader{instance="a"}', values: 1x11 stale}
      - {series: 'stream_cluster_poll_age_seconds{instance="a"}', values: 0x11 stale}
      - {series: 'stream_cluster_cluster_drift_spreads{instance="a", model="cobweb", cluster="1"}', values: 0x4 3x6 stale}
      - {series: 'stream_cluster_event_timestamp_seconds{instance="a", model="cobweb", kind="drifted", id="1"}', values: _x5 300x6 stale}
      - {series: 'stream_cluster_event_timestamp_seconds{instance="a", model="cobweb", kind="drifted", id="2"}', values: _x5 300x6 stale}
      - {series: 'stream_cluster_worker_info{instance="b", group="pumps"}', values: 1x1500}
      - {series: 'stream_cluster_leader{instance="b"}', values: 0x12 1x1487}
      - {series: 'stream_cluster_poll_age_seconds{instance="b"}', values: 0x1500}
      - {series: 'stream_cluster_cluster_drift_spreads{instance="b", model="cobweb", cluster="1"}', values: _x13 3x1487}
      - {series: 'stream_cluster_cluster_field_drift_spreads{instance="b", model="cobweb", cluster="1", field="flow"}', values: _x13 -3x20}
      - {series: 'stream_cluster_cluster_field_drift_spreads{instance="b", model="cobweb", cluster="1", field="temp"}', values: _x13 1x20}
      # Cluster 2 has moved only a little, and cluster 3 has too few readings for an event.
      - {series: 'stream_cluster_cluster_drift_spreads{instance="b", model="cobweb", cluster="2"}', values: _x13 1x30}
      - {series: 'stream_cluster_cluster_drift_spreads{instance="b", model="cobweb", cluster="3"}', values: _x13 4x30}
      # Another group has a cluster of the same id.
      - {series: 'stream_cluster_worker_info{instance="c", group="tanks"}', values: 1x30}
      - {series: 'stream_cluster_leader{instance="c"}', values: 1x30}
      - {series: 'stream_cluster_poll_age_seconds{instance="c"}', values: 0x30}
      - {series: 'stream_cluster_cluster_drift_spreads{instance="c", model="cobweb", cluster="1"}', values: 9x30}
      - {series: 'stream_cluster_cluster_field_drift_spreads{instance="c", model="cobweb", cluster="1", field="level"}', values: 9x30}
    alert_rule_test:
      - {alertname: StreamClusterDrift, eval_time: 9m}
      - &drift
        alertname: StreamClusterDrift
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, group: pumps, cluster: "1"}
            exp_annotations: {summary: "Cluster 1 of pumps has moved 3.0 spreads, most in flow."}
      - {<<: *drift, eval_time: 25m}
      - {alertname: StreamClusterDrift, eval_time: 24h10m}

  - name: A new cluster fires for an hour, but one of the warm-up does not, and nor does a new leader
    interval: 1m
    input_series:
      - {series: 'stream_cluster_worker_info{instance="a", group="pumps"}', values: 1x19 stale}
      - {series: 'stream_cluster_leader{instance="a"}', values: 1x19 stale}
      - {series: 'stream_cluster_poll_age_seconds{instance="a"}', values: 0x19 stale}
      - {series: 'stream_cluster_readings_learned{instance="a"}', values: 0+500x19 stale}
      - {series: 'stream_cluster_cluster_age_readings{instance="a", model="cobweb", cluster="0"}', values: _ 400+500x18 stale}
      - {series: 'stream_cluster_event_timestamp_seconds{instance="a", model="cobweb", kind="born", id="0"}', values: _ 60x9 stale}
      - {series: 'stream_cluster_cluster_age_readings{instance="a", model="cobweb", cluster="1"}', values: _x10 50+500x9 stale}
      - {series: 'stream_cluster_event_timestamp_seconds{instance="a", model="cobweb", kind="born", id="1"}', values: _x10 600x9 stale}
      - {series: 'stream_cluster_worker_info{instance="b", group="pumps"}', values: _x21 1x60}
      - {series: 'stream_cluster_leader{instance="b"}', values: _x21 1x60}
      - {series: 'stream_cluster_poll_age_seconds{instance="b"}', values: _x21 0x60}
      - {series: 'stream_cluster_readings_learned{instance="b"}', values: _x21 10500+500x60}
      - {series: 'stream_cluster_cluster_age_readings{instance="b", model="cobweb", cluster="0"}', values: _x21 10400+500x60}
      - {series: 'stream_cluster_cluster_age_readings{instance="b", model="cobweb", cluster="1"}', values: _x21 5550+500x60}
      # This leader restores a model whose cluster was born late, but long ago.
      - {series: 'stream_cluster_worker_info{instance="c", group="tanks"}', values: _x5 1x75}
      - {series: 'stream_cluster_leader{instance="c"}', values: _x5 1x75}
      - {series: 'stream_cluster_poll_age_seconds{instance="c"}', values: _x5 0x75}
      - {series: 'stream_cluster_readings_learned{instance="c"}', values: _x5 90000x75}
      - {series: 'stream_cluster_cluster_age_readings{instance="c", model="cobweb", cluster="1"}', values: _x5 20x75}
    alert_rule_test:
      - {alertname: StreamClusterNewCluster, eval_time: 9m}
      - &new
        alertname: StreamClusterNewCluster
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, group: pumps, cluster: "1"}
            exp_annotations: {summary: Cluster 1 of pumps is a regime that has not been seen before.}
      - {<<: *new, eval_time: 20m}
      - {<<: *new, eval_time: 69m}
      - {alertname: StreamClusterNewCluster, eval_time: 71m}

  - name: Outliers fire by share, in a large fleet and for one slow sensor
    interval: 1m
    input_series:
      # One of the fleet's two workers has a surge from minute 200 to 220.
      - {series: 'stream_cluster_worker_info{instance="a", group="fleet"}', values: 1x240}
      - {series: 'stream_cluster_labels_total{instance="a"}', values: 0+100000x240}
      - {series: 'stream_cluster_outliers_total{instance="a", model="cobweb"}', values: 0x199 0+100000x20 2000000x19}
      - {series: 'stream_cluster_worker_info{instance="b", group="fleet"}', values: 1x240}
      - {series: 'stream_cluster_labels_total{instance="b"}', values: 0+100000x240}
      - {series: 'stream_cluster_outliers_total{instance="b", model="cobweb"}', values: 0+2000x240}
      # A reading a minute: one spike early on, and 18 in a row from minute 220.
      - {series: 'stream_cluster_worker_info{instance="c", group="slow"}', values: 1x240}
      - {series: 'stream_cluster_labels_total{instance="c"}', values: 0+1x60 60+1x178 240}
      - {series: 'stream_cluster_outliers_total{instance="c", model="cobweb"}', values: 0x4 1x214 1+1x18 19x1}
    alert_rule_test:
      - {alertname: StreamClusterOutlierSurge, eval_time: 10m}
      - alertname: StreamClusterOutlierSurge
        eval_time: 215m
        exp_alerts:
          - exp_labels: {severity: warning, group: fleet}
            exp_annotations: {summary: 51% of the recent readings of fleet fit no cluster.}
      - alertname: StreamClusterOutlierSurge
        eval_time: 240m
        exp_alerts:
          - exp_labels: {severity: warning, group: slow}
            exp_annotations: {summary: 10% of the recent readings of slow fit no cluster.}

  - name: Dead letters fire by share, and stay with their group when an address passes to another
    interval: 1m
    input_series:
      - {series: 'stream_cluster_worker_info{instance="a", group="fleet"}', values: 1x60}
      - {series: 'stream_cluster_messages_total{instance="a"}', values: 0+100000x60}
      - {series: 'stream_cluster_dead_letters_total{instance="a", reason="too_deep"}', values: 0+10x60}
      - {series: 'stream_cluster_worker_info{instance="b", group="slow"}', values: 1x20 stale}
      - {series: 'stream_cluster_worker_info{instance="b", group="next"}', values: _x21 1x39}
      - {series: 'stream_cluster_messages_total{instance="b"}', values: 100x11 102+1x8 0+1x39}
      - {series: 'stream_cluster_dead_letters_total{instance="b", reason="invalid_json"}', values: 5x14 6x5 0x39}
      - {series: 'stream_cluster_dead_letters_total{instance="b", reason="too_deep"}', values: 0x60}
    alert_rule_test:
      - {alertname: StreamClusterDeadLetters, eval_time: 14m}
      - alertname: StreamClusterDeadLetters
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, group: slow}
            exp_annotations:
              summary: 10% of the recent messages of slow could not be read, most often as invalid_json.
      - {alertname: StreamClusterDeadLetters, eval_time: 40m}

  - name: Lag fires by the time that it would take to clear
    interval: 1m
    input_series:
      - {series: 'stream_cluster_worker_info{instance="a", group="fleet"}', values: 1x30}
      - {series: 'stream_cluster_messages_total{instance="a"}', values: 0+1000000x30}
      - {series: 'stream_cluster_lag_messages{instance="a", partition="0"}', values: 50000x30}
      - {series: 'stream_cluster_worker_info{instance="b", group="pumps"}', values: 1x30}
      - {series: 'stream_cluster_messages_total{instance="b"}', values: 0+1000x30}
      - {series: 'stream_cluster_lag_messages{instance="b", partition="0"}', values: 6000x30}
      - {series: 'stream_cluster_worker_info{instance="c", group="pumps"}', values: 1x30}
      - {series: 'stream_cluster_messages_total{instance="c"}', values: 0+1000x30}
      - {series: 'stream_cluster_lag_messages{instance="c", partition="1"}', values: 6000x30}
      - {series: 'stream_cluster_worker_info{instance="d", group="slow"}', values: 1x30}
      - {series: 'stream_cluster_messages_total{instance="d"}', values: 7x30}
      - {series: 'stream_cluster_lag_messages{instance="d", partition="0"}', values: 1x30}
    alert_rule_test:
      - {alertname: StreamClusterLag, eval_time: 9m}
      - alertname: StreamClusterLag
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: pumps}
            exp_annotations: {summary: "12k messages wait for pumps, which is over five minutes of work."}

  - name: Each kind of stall fires
    interval: 1m
    input_series:
      - {series: 'stream_cluster_worker_info{instance="a", group="pumps"}', values: 1x20}
      - {series: 'stream_cluster_ready{instance="a"}', values: 0x5 1 0x13}
      - {series: 'stream_cluster_worker_info{instance="b", group="pumps"}', values: 1x20}
      - {series: 'stream_cluster_ready{instance="b"}', values: 1x20}
      - {series: 'stream_cluster_poll_age_seconds{instance="b"}', values: 0+60x20}
      - {series: 'stream_cluster_worker_info{instance="c", group="pumps"}', values: 1x20}
      - {series: 'stream_cluster_commit_age_seconds{instance="c"}', values: 0+60x20}
      - {series: 'stream_cluster_lag_messages{instance="c", partition="0"}', values: 0x20}
      - {series: 'stream_cluster_lag_messages{instance="c", partition="1"}', values: 1x20}
      - {series: 'stream_cluster_worker_info{instance="d", group="tanks"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: StreamClusterWorkerStalled, eval_time: 3m}
      - alertname: StreamClusterWorkerStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, cause: not ready, group: pumps, instance: a}
            exp_annotations: {summary: Worker a of pumps has not been ready for ten minutes.}
          - exp_labels: {severity: critical, cause: not polling, group: pumps, instance: b}
            exp_annotations: {summary: Worker b of pumps has been stuck for 12m 0s.}
          - exp_labels: {severity: critical, cause: not committing, group: pumps, instance: c}
            exp_annotations: {summary: "Worker c of pumps has messages waiting, but has committed none for 12m 0s."}
          - exp_labels: {severity: critical, cause: no workers, group: tanks}
            exp_annotations: {summary: Prometheus reaches no worker of tanks.}

  - name: A quiet topic, a slow start, a restart and one worker fewer are no stalls
    interval: 1m
    input_series:
      # Its one message is unread at one scrape.
      - {series: 'stream_cluster_worker_info{instance="a", group="quiet"}', values: 1x30}
      - {series: 'stream_cluster_ready{instance="a"}', values: 1x30}
      - {series: 'stream_cluster_poll_age_seconds{instance="a"}', values: 0x30}
      - {series: 'stream_cluster_commit_age_seconds{instance="a"}', values: 9000+60x8 0+60x21}
      - {series: 'stream_cluster_lag_messages{instance="a", partition="0"}', values: 0x7 1 0x21}
      - {series: 'stream_cluster_worker_info{instance="b", group="quiet"}', values: 1x2 stale}
      - {series: 'stream_cluster_worker_info{instance="c", group="starting"}', values: 1x30}
      - {series: 'stream_cluster_ready{instance="c"}', values: 0x8 1x21}
      - {series: 'stream_cluster_poll_age_seconds{instance="c"}', values: 0+60x8 0x21}
      - {series: 'stream_cluster_worker_info{instance="d", group="restarted"}', values: 1x6 stale}
      - {series: 'stream_cluster_worker_info{instance="e", group="restarted"}', values: _x9 1x21}
    alert_rule_test:
      - {alertname: StreamClusterWorkerStalled, eval_time: 8m}
      - {alertname: StreamClusterWorkerStalled, eval_time: 30m}
