rule_files: [rules.json]
tests:
  - name: only another release has a duplicate
    interval: 1m
    input_series:
      - series: 'lizard_duplicate_cluster_id{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
      - series: 'lizard_duplicate_cluster_id{job="other/lizard-operator", namespace="other", pod="a"}'
        values: 1x40
    alert_rule_test:
      - {alertname: LizardDuplicateClusterID, eval_time: 20m, exp_alerts: []}

  - name: another cluster is seen, and then no more
    interval: 1m
    input_series:
      - series: 'lizard_duplicate_cluster_id{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 1x19 0x9
      - series: 'lizard_oldest_deletion_timestamp_seconds{job="ops/lizard-operator", namespace="ops", pod="a"}'
        values: 0x40
    alert_rule_test:
      - {alertname: LizardDuplicateClusterID, eval_time: 14m, exp_alerts: []}
      - alertname: LizardDuplicateClusterID
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: ops/lizard-operator, namespace: ops}
            exp_annotations:
              summary: "Another cluster has started sandboxes under this cluster's id. The two may share volumes, so none is deleted."
              runbook: docs/runbook.md#lizardduplicateclusterid
      - {alertname: LizardDuplicateClusterID, eval_time: 20m, exp_alerts: []}
