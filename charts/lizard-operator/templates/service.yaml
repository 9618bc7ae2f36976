{{- include "lizard-operator.completeValues" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lizard-operator.serviceName" (list . "metrics") }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  selector: {{- include "lizard-operator.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
