apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tallix.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tallix.labels" . | nindent 4 }}
  # Metrics have no authentication, so they are not offered here.
  ports:
    - name: grpc
      port: {{ .Values.listen.port }}
      targetPort: grpc
