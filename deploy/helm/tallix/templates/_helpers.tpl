{{- define "tallix.labels" -}}
app.kubernetes.io/name: tallix
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tallix.member" }}
name = {{ .name | quote }}
certificate = "{{ .name }}.crt"
{{- with .address }}
address = {{ . | quote }}
{{- end }}
{{- end }}
