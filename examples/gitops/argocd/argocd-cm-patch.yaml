# Health checks for Argo CD, which otherwise does not know whether these kinds work:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm-patch.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.sandbox.lizard.build_Sandbox: &health |
    local status = obj.status or {}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for lizard-operator to see this generation" }
    end

    local holding = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then
        holding[condition.type] = condition.reason .. ": " .. condition.message
      end
    end

    if obj.metadata.deletionTimestamp ~= nil then
      return { status = "Progressing", message = holding.Stalled or holding.Reconciling or "Being deleted" }
    end
    if holding.Stalled then
      return { status = "Degraded", message = holding.Stalled }
    end
    -- A sync goes on once its hook is Healthy, so a hook with a command has to wait for the command's end.
    local annotations = obj.metadata.annotations or {}
    local is_hook = annotations["argocd.argoproj.io/hook"] or annotations["helm.sh/hook"]
    local spec = obj.spec or {}
    local is_job = spec.command ~= nil and spec.restartPolicy ~= "Always" and spec.readinessProbe == nil
    if is_hook and (is_job or obj.kind == "SandboxBatch") and not holding.Finished then
      return { status = "Progressing", message = holding.Reconciling or holding.Ready or holding.Paused }
    end
    -- Paused is Healthy and not Suspended, since a sync waits for what is Suspended.
    local settled = holding.Ready or holding.Finished or holding.Paused
    if settled then
      return { status = "Healthy", message = settled }
    end
    return { status = "Progressing", message = holding.Reconciling }
  resource.customizations.health.sandbox.lizard.build_Volume: *health
  resource.customizations.health.sandbox.lizard.build_LizardAccount: *health
  resource.customizations.health.sandbox.lizard.build_ExposedPort: *health
  resource.customizations.health.sandbox.lizard.build_SandboxSnapshot: *health
  resource.customizations.health.sandbox.lizard.build_SandboxPolicy: *health
  resource.customizations.health.sandbox.lizard.build_SandboxBatch: *health
