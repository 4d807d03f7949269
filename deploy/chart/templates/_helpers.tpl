{{/* The controller's name, which starts all others. It leaves room for their endings. */}}
{{- define "cistern.name" -}}
{{- $name := ternary .Release.Name (printf "%s-cistern" .Release.Name) (contains "cistern" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* A name that no release in another namespace has. */}}
{{- define "cistern.wideName" -}}
{{ .Release.Namespace }}:{{ include "cistern.name" . }}
{{- end }}

{{- define "cistern.account" -}}
{{ .Values.controller.serviceAccount.name | default (include "cistern.name" .) }}
{{- end }}

{{- define "cistern.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* These three take a list: the root, and the component. */}}
{{- define "cistern.selector" -}}
app.kubernetes.io/name: cistern
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cistern.labels" -}}
{{ include "cistern.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "cistern.podMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels:
  {{- merge (include "cistern.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The fields of a pod's spec that both components have. It takes the root, and the component's values. */}}
{{- define "cistern.placement" -}}
{{- $placement := dict -}}
{{- range $field, $value := pick (last .) "priorityClassName" "nodeSelector" "tolerations" "affinity" -}}
{{- if $value }}{{ $_ := set $placement $field $value }}{{ end -}}
{{- end -}}
{{- range (first .).Values.image.pullSecrets -}}
{{- $_ := set $placement "imagePullSecrets" (append ($placement.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}
{{- if $placement }}{{ toYaml $placement }}{{ end -}}
{{- end }}

{{- define "cistern.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}

{{/* Says why a CRD is not this release's to write, or nothing. It takes the root, and the CRD. */}}
{{- define "cistern.crdLeftOut" -}}
{{- $ := first . -}}
{{- $crd := last . -}}
{{- $native := eq $crd.spec.group "cistern.dev" -}}
{{- $families := dict "external-secrets.io" "external-secrets" "bitnami.com" "sealed-secrets" "secrets-store.csi.x-k8s.io" "secret-provider-classes" "secrets.contentful.com" "synced-secrets" -}}
{{- if ternary (not $.Values.crds.native) (or (eq $.Values.crds.others "never") (not (has (get $families $crd.spec.group) $.Values.serve))) $native -}}
unwanted
{{- else if and (not $native) (eq $.Values.crds.others "auto") (not (lookup "v1" "Namespace" "" "kube-system")) -}}
unseen
{{- else -}}
{{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name -}}
{{- $owner := .metadata.annotations | default dict -}}
{{- if or (ne (get $owner "meta.helm.sh/release-name") $.Release.Name) (ne (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) -}}
foreign
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}
