{{- include "lizard-operator.completeValues" . }}
{{- if .Values.prometheusRule.enabled }}
{{- $job := include "lizard-operator.job" . }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "lizard-operator.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.monitoringLabels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: lizard-operator
      rules:
        # A leader reports the state of objects only once its controllers run. Until then it is as good as none.
        - alert: LizardNoLeader
          expr: |
            absent(lizard_leader{job="{{ $job }}"} == 1 and lizard_oldest_deletion_timestamp_seconds{job="{{ $job }}"})
          for: 5m
          labels:
            severity: critical
            job: {{ $job }}
            namespace: {{ .Release.Namespace | quote }}
          annotations:
            summary: No replica of the operator is working, or none can be scraped.
            runbook: docs/runbook.md#lizardnoleader

        - alert: LizardAccountDown
          expr: |
            max by (job, namespace, account) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_account_up") | nindent 14 }}
            ) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: Lizard does not answer, or refuses the key or the payment of account {{ "{{ $labels.account }}" }}.
            runbook: docs/runbook.md#lizardaccountdown

        # The gauge is 0 while nothing is being deleted.
        - alert: LizardDeletionStuck
          expr: |
            time() - (max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_oldest_deletion_timestamp_seconds") | nindent 14 }}
            ) > 0) > 15 * 60
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: A deletion began {{ "{{ $value | humanizeDuration }}" }} ago, and what it should remove may still bill.
            runbook: docs/runbook.md#lizarddeletionstuck

        # A step that fails is a result for its author to read. Its sandbox is gone, and nobody on call can mend it.
        - alert: LizardObjectsStalled
          expr: |
            max by (job, namespace, kind, reason) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_stalled" `reason!~"CommandFailed|SetupFailed|OutputNotSaved"`) | nindent 14 }}
            ) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{ $value }} of kind {{ $labels.kind }} stalled in {{ $labels.namespace }}: {{ $labels.reason }}." }}"
            runbook: docs/runbook.md#lizardobjectsstalled

        # The gauge includes those in their grace, which a failover starts again. So this waits for two, and a margin.
        - alert: LizardOrphanedSandboxes
          expr: |
            max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_orphans" `kind="Sandbox"`) | nindent 14 }}
            ) > 0
          for: {{ include "lizard-operator.orphanGrace" . | atoi | mul 2 | add 600 }}s
          labels:
            severity: warning
          annotations:
            summary: Sandboxes that no object claims still bill, {{ "{{ $value }}" }} in all.
            runbook: docs/runbook.md#lizardorphanedsandboxes

        # These two gauges include what was retained on purpose, so only a rise is news, and only for a day.
        - alert: LizardOrphanedVolumes
          expr: |
            max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_orphans" `kind="Volume"`) | nindent 14 }}
            ) > on () group_left ()
            (max(lizard_orphans{job="{{ $job }}", kind="Volume"} offset 1d) or vector(0))
          for: 1h
          labels:
            severity: info
          annotations:
            summary: More volumes than a day ago bill without a Volume object, {{ "{{ $value }}" }} in all.
            runbook: docs/runbook.md#lizardorphanedvolumes

        - alert: LizardOrphanedSnapshots
          expr: |
            max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_orphans" `kind="SandboxSnapshot"`) | nindent 14 }}
            ) > on () group_left ()
            (max(lizard_orphans{job="{{ $job }}", kind="SandboxSnapshot"} offset 1d) or vector(0))
          for: 1h
          labels:
            severity: info
          annotations:
            summary: More snapshots than a day ago bill without a SandboxSnapshot object, {{ "{{ $value }}" }} in all.
            runbook: docs/runbook.md#lizardorphanedsnapshots

        - alert: LizardTagsDropped
          expr: |
            max by (job, namespace, account) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_tags_dropped") | nindent 14 }}
            ) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Lizard does not store our tags for account {{ "{{ $labels.account }}" }}, so a leak would go unseen.
            runbook: docs/runbook.md#lizardtagsdropped

        # A renewal is due three months ahead. The gauge is 0 unless the operator issues the certificate.
        - alert: LizardGatewayCertificateExpiring
          expr: |
            (max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_gateway_certificate_expiration_timestamp_seconds") | nindent 14 }}
            ) > 0) - time() < 30 * 24 * 60 * 60
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The gateway's certificate has less than 30 days left, and the operator has not renewed it.
            runbook: docs/runbook.md#lizardgatewaycertificateexpiring

        - alert: LizardGatewayCAUnpublished
          expr: |
            max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_gateway_ca_unpublished_namespaces") | nindent 14 }}
            ) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Some namespaces cannot get the gateway's current CA, {{ "{{ $value }}" }} in all.
            runbook: docs/runbook.md#lizardgatewaycaunpublished

        # After a restore it holds until the objects are back, which the wait leaves time for.
        - alert: LizardDuplicateClusterID
          expr: |
            max by (job, namespace) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_duplicate_cluster_id") | nindent 14 }}
            ) == 1
          for: 15m
          labels:
            severity: critical
          annotations:
            summary: Another cluster has started sandboxes under this cluster's id. The two may share volumes, so none is deleted.
            runbook: docs/runbook.md#lizardduplicateclusterid

        # A budget of 0 switches a namespace off on purpose.
        - alert: LizardBudgetNearlySpent
          expr: |
            max by (job, namespace, policy) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_policy_used" `resource="usd"`) | nindent 14 }}
            ) / (max by (job, namespace, policy) (
              {{- include "lizard-operator.leaderGauge" (list . "lizard_policy_limit" `resource="usd"`) | nindent 14 }}
            ) > 0) >= 0.8
          labels:
            severity: warning
          annotations:
            summary: Namespace {{ "{{ $labels.namespace }}" }} has spent {{ "{{ $value | humanizePercentage }}" }} of the budget of SandboxPolicy {{ "{{ $labels.policy }}" }}.
            runbook: docs/runbook.md#lizardbudgetnearlyspent
{{- end }}
