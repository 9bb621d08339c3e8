# A plain Prometheus rule file.
groups:
  - name: podshed
    rules:
      - alert: PodshedRecorderDown
        expr: absent(podshed_certificate_expiry_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No recorder is serving, so sessions go unrecorded, or with strict are refused.
          description: Look at its pods.
      - alert: PodshedNoLeader
        expr: absent(podshed_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No evicter holds the Lease, so no session is closed and no pod is replaced.
          description: Look at its pods, and for "can't reach the lease" in their logs.
      - alert: PodshedWatchFailing
        expr: max(podshed_failing_watches) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The evicter can't watch pods, so it misses marks.
          description: The log line "watch interrupted" has the cause, such as a missing Role.
      - alert: PodshedSessionNotRecorded
        expr: sum(increase(podshed_admissions_total{result="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The recorder could not mark a pod that somebody entered. Its log names both.
          description: If the line "session not recorded" says neither refused nor deferred, taint the pod yourself.
      - alert: PodshedSessionsDeferred
        expr: max(podshed_deferred_sessions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sessions can't be put on their pods, so those are neither marked nor replaced."
          description: Exempt podshed from the rule that `kubectl podshed doctor` quotes.
      # The API server's own count, which has no series until the first time.
      - alert: PodshedWebhookMissed
        expr: >-
          sum(increase(apiserver_admission_webhook_fail_open_count{name=~"(system.)?sessions.podshed.dev"}[15m])) > 0
          or sum(apiserver_admission_webhook_fail_open_count{name=~"(system.)?sessions.podshed.dev"}
            unless apiserver_admission_webhook_fail_open_count offset 15m) > 0
        labels: {severity: warning}
        annotations:
          summary: The API server let somebody into a pod without an answer from the recorder.
          description: Pass the audit record with a failed-open annotation to `podshed audit send`. This alert needs the API server's metrics.
      - alert: PodshedWebhookCallerRefused
        expr: sum by (lacking) (increase(podshed_webhook_callers_refused_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook was called without the API server's {{ $labels.lacking }}.
          description: Unless you have just changed that, find out who reaches the recorder's port.
      - alert: PodshedAuditRecordsRefused
        expr: sum by (code) (increase(podshed_audit_requests_total{code!~"2.."}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The recorder keeps answering an audit sender with {{ $labels.code }}.
          description: For 401 check its token, for 413 shrink its batches, and for 503 read the recorder's log.
      - alert: PodshedCertificateExpiring
        expr: min(podshed_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The recorder's certificate ends within a week, and has not been renewed.
          description: Read the recorder's log, or cert-manager's.
      - alert: PodshedPolicyRefused
        expr: min(podshed_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The stored policy is unusable. An Event on ConfigMap podshed-policy names the key.
          description: Mend it, because a process that starts meanwhile evicts nothing.
      - alert: PodshedKubeletUnreadable
        expr: sum(increase(podshed_kubelet_reads_total{result="failed"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A kubelet's metrics can't be read, so sessions on its node may stay open until maxSession.
          description: Let the evicter reach the kubelets.
      - alert: PodshedEvictionBlocked
        expr: sum by (cause) (podshed_blocked_pods{cause=~"budget|rights|refused|replacement|template|outage|degraded|error"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods are due and can't be evicted; the cause is {{ $labels.cause }}."
          description: Run `kubectl podshed status -A`.
      - alert: PodshedPodOverdue
        expr: max by (cause) (podshed_overdue_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: A pod first fell due over a day ago, and is still there; the cause is {{ $labels.cause }}.
          description: If you keep pods on purpose, silence the causes kept and dry-run.
      - alert: PodshedKeystoneBlocked
        expr: sum by (cause) (podshed_blocked_pods{source="keystone", cause=~"budget|rights|refused|error"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A pod's guard has given up, and the pod can't be evicted; the cause is {{ $labels.cause }}.
          description: Delete or hold the pod, and consider keystoneForceAfter.
      - alert: PodshedKeystoneKeepsFailing
        expr: sum(increase(podshed_keystone_braked_total[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: A workload's keystone keeps exiting, so its pods are replaced more and more slowly.
          description: Read the workload's Event KeystoneBackOff.
      - alert: PodshedFinishWithMissed
        expr: sum(increase(podshed_finish_with_missed_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A finish-with pod was created unconverted, so its sidecars will keep it running.
          description: Delete it when its work is done.
      - alert: PodshedRecordsNotWritten
        expr: sum(increase(podshed_record_writes_total{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: PodRecords can't be written, so the history is falling behind.
          description: The log lines "will try again" and "request not recorded" have the cause.
      - alert: PodshedEvictedWithoutRecord
        expr: sum(increase(podshed_unrecorded_evictions_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod was evicted before its record could be written.
          description: Mend what the Event RecordNotWritten names within the hour, and the record is still written.
      - alert: PodshedReceiverFailing
        expr: max by (receiver) (podshed_receiver_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Notifications can't be sent to {{ $labels.receiver }}. They wait for a day.
          description: The log line "can't notify" has the cause.
      - alert: PodshedNotificationsDropped
        expr: sum by (receiver) (increase(podshed_notifications_total{result="dropped"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications for {{ $labels.receiver }} were given up on.
          description: The log line "notification dropped" names each, and the history still has them.
      # The metric has only the namespaces in the chart value monitoring.enteredNamespaces.
      - alert: PodshedPodEntered
        expr: time() - max by (pod_namespace) (max_over_time(podshed_last_entry_timestamp_seconds[10m])) < 600
        labels: {severity: warning}
        annotations:
          summary: Somebody has entered a pod in namespace {{ $labels.pod_namespace }}.
          description: Run `kubectl podshed history` there.
