# Prometheus alert rules for both back ends. A rule for one is silent on the other.
# HeadgateDown expects the scrape job to be named headgate.

groups:
  - name: headgate
    rules:
      - alert: HeadgateDown
        expr: up{job="headgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: HeadgateNotReady
        expr: headgate_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready. /readyz gives the reason."

      - alert: HeadgateRestarting
        expr: changes(headgate_process_start_time_seconds[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: HeadgateClusterUnreachable
        expr: headgate_upstream_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no broker. Its log gives the cause."

      - alert: HeadgateBrokerUnreachable
        expr: headgate_broker_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach broker {{ $labels.broker }}. headgate top gives the cause."

      - alert: HeadgateBrokerStuck
        expr: headgate_broker_oldest_request_seconds > 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Broker {{ $labels.broker }} has owed {{ $labels.instance }} a response for over 10 seconds."

      - alert: HeadgateBrokerSlow
        expr: histogram_quantile(0.99, sum by (instance, broker, le) (rate(headgate_broker_request_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Broker {{ $labels.broker }} takes over a second for 1% of the requests from {{ $labels.instance }}."

      - alert: HeadgateClientsGetErrors
        expr: sum by (instance, api, error) (rate(headgate_response_errors_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one {{ $labels.api }} a second gets {{ $labels.error }} on {{ $labels.instance }}. headgate top names the client."

      - alert: HeadgatePartitionsFailed
        expr: headgate_failed_partitions > 0
        labels: {severity: critical}
        annotations:
          summary: "A disk fault has taken {{ $value }} partitions of {{ $labels.instance }} out of service."

      - alert: HeadgateDiskErrors
        expr: increase(headgate_log_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Disk operations fail on {{ $labels.instance }}. The disk may be full."

      - alert: HeadgateLoopsSaturated
        expr: avg without (loop) (rate(headgate_loop_idle_seconds_total{plane="data"}[5m])) < 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The loops of {{ $labels.instance }} are over 80% busy. Add CPUs or replicas."

      - alert: HeadgateWorkersSaturated
        expr: rate(headgate_worker_idle_seconds_total{plane="data"}[5m]) / headgate_workers{plane="data"} < 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.instance }} are over 80% busy. Look at the disk, then at num.io.threads."

      - alert: HeadgateMemoryPoolDepleted
        expr: rate(headgate_memory_pool_depleted_seconds_total{plane="data"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} wait for the {{ $labels.pool }} pool over 10% of the time."

      - alert: HeadgateAcceptorBlocked
        expr: rate(headgate_acceptor_blocked_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "New clients of {{ $labels.listener }} on {{ $labels.instance }} wait for a quota or a descriptor."

      - alert: HeadgateDescriptorsLow
        expr: headgate_process_open_fds / headgate_process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its file descriptors."

      - alert: HeadgateCertificateExpiring
        expr: headgate_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.listener }} on {{ $labels.instance }} expires within 14 days."

      - alert: HeadgateUpstreamCertificateExpiring
        expr: headgate_upstream_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate that {{ $labels.instance }} shows to brokers expires within 14 days."

      - alert: HeadgateLoginsFailing
        expr: rate(headgate_logins_total{result="failed"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one login a second fails on {{ $labels.listener }} of {{ $labels.instance }}."

      - alert: HeadgateRequestsDenied
        expr: rate(headgate_denied_requests_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one request a second is denied on {{ $labels.listener }} of {{ $labels.instance }}."

      - alert: HeadgateChangeRefused
        expr: increase(headgate_settings_changes_total{result="refused"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a change of settings, and runs on the old ones."
