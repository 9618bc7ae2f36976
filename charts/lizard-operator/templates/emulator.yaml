{{- include "lizard-operator.completeValues" . }}
{{- if .Values.emulator.enabled }}
{{- $name := include "lizard-operator.emulatorName" . }}
{{- $emulator := list . "lizard-emulator" }}
{{- if not .Values.lizard.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labelsOf" $emulator | nindent 4 }}
data:
  {{ quote .Values.lizard.secretKey }}: {{ b64enc "liz_emulator" }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lizard-operator.serviceName" (list . "emulator") }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labelsOf" $emulator | nindent 4 }}
spec:
  {{- with .Values.emulator.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "lizard-operator.selectorLabelsOf" $emulator | nindent 4 }}
  ports:
    - name: api
      port: 4590
      targetPort: api
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labelsOf" $emulator | nindent 4 }}
spec:
  # Its state is in memory: two would disagree, and a new pod starts empty. So its pods have no label that changes.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "lizard-operator.deploymentSelectorOf" $emulator | nindent 6 }}
  template:
    metadata:
      labels: {{- include "lizard-operator.selectorLabelsOf" $emulator | nindent 8 }}
    spec:
      {{- include "lizard-operator.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: emulator
          {{- include "lizard-operator.container" . | nindent 10 }}
          command: [lizard-emulator, "--addr=[::]:4590"]
          env:
            - name: LIZARD_API_KEY
              valueFrom:
                secretKeyRef:
                  name: {{ include "lizard-operator.secretName" . | quote }}
                  key: {{ quote .Values.lizard.secretKey }}
            - name: LIZARD_PROJECT_ID
              value: {{ include "lizard-operator.projectID" . | quote }}
          ports:
            - name: api
              containerPort: 4590
          readinessProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            timeoutSeconds: 5
{{- end }}
