rule_files: [rules.json]
tests:
  - name: every namespace has the CA, though not another release's
    interval: 1m
    input_series:
      - series: 'lizard_gateway_ca_unpublished_namespaces{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_gateway_ca_unpublished_namespaces{job="other/lizard-operator", namespace="other", pod="a"}'
        values: 1x40
    alert_rule_test:
      - {alertname: LizardGatewayCAUnpublished, eval_time: 20m, exp_alerts: []}

  - name: two namespaces refuse the ConfigMap, and then take it
    interval: 1m
    input_series:
      - series: 'lizard_gateway_ca_unpublished_namespaces{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 2x19 0x20
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
    alert_rule_test:
      - {alertname: LizardGatewayCAUnpublished, eval_time: 14m, exp_alerts: []}
      - alertname: LizardGatewayCAUnpublished
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: ops/lizard-operator, namespace: ops}
            exp_annotations:
              summary: "Some namespaces cannot get the gateway's current CA, 2 in all."
              runbook: docs/runbook.md#lizardgatewaycaunpublished
      - {alertname: LizardGatewayCAUnpublished, eval_time: 40m, exp_alerts: []}
