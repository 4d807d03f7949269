{{- /* Values that are each valid, and cannot work together. */ -}}
{{- if has "secret-provider-classes" .Values.serve }}
{{- if not .Values.agent.enabled }}
{{- fail "serve: secret-provider-classes are mounted by the agent; set agent.enabled" }}
{{- end }}
{{- end }}
{{- range .Values.controller.extraArgs }}
{{- $flag := splitList "=" . | first }}
{{- with get (dict "--serve" "serve" "--namespaces" "namespaces" "--restart-workloads" "restarts.enabled" "--key-namespace" "sealedSecrets.keyNamespace") $flag }}
{{- fail (printf "controller.extraArgs: %s would come without its RBAC; set %s instead" $flag .) }}
{{- end }}
{{- end }}
{{- if eq (include "cistern.account" .) (printf "%s-agent" (include "cistern.name" .)) }}
{{- fail "controller.serviceAccount.name: that is the agent's account, which must have no rights; choose another" }}
{{- end }}
