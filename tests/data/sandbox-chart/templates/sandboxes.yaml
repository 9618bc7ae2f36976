{{- range $name, $spec := .Values.sandboxes }}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata:
  name: {{ $name }}
spec: {{ toJson $spec }}
{{- end }}
{{- range $name, $spec := .Values.batches }}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxBatch
metadata:
  name: {{ $name }}
spec: {{ toJson $spec }}
{{- end }}
