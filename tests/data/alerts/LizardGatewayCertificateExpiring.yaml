rule_files: [rules.json]
tests:
  - name: the operator issues no certificate, and another release's is about to expire
    interval: 1m
    input_series:
      - series: 'lizard_gateway_certificate_expiration_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_gateway_certificate_expiration_timestamp_seconds{job="other/lizard-operator", namespace="other", pod="a"}'
        values: 86400x40
    alert_rule_test:
      - {alertname: LizardGatewayCertificateExpiring, eval_time: 20m, exp_alerts: []}

  - name: 29 days are left, and then a renewal makes it 270
    interval: 1m
    input_series:
      - series: 'lizard_gateway_certificate_expiration_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 2505600x19 23328000x20
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
    alert_rule_test:
      - {alertname: LizardGatewayCertificateExpiring, eval_time: 14m, exp_alerts: []}
      - alertname: LizardGatewayCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: ops/lizard-operator, namespace: ops}
            exp_annotations:
              summary: "The gateway's certificate has less than 30 days left, and the operator has not renewed it."
              runbook: docs/runbook.md#lizardgatewaycertificateexpiring
      - {alertname: LizardGatewayCertificateExpiring, eval_time: 40m, exp_alerts: []}
