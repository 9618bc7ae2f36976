# A web server behind a URL that never changes. It sleeps while nobody visits, and is replaced whenever the site changes:
# edit index.html and apply it again. It needs the chart's router.
# examples/gitops/argocd/previews.yaml makes one for each pull request.
#
#   kubectl apply -k examples/work/preview
#   kubectl wait --for=condition=Ready --timeout=5m lport/preview
#   curl -fsS "$(kubectl get secret preview-port -o jsonpath='{.data.routeURL}' | base64 -d)"
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata:
  name: preview
spec:
  template: base
  size: nano
  # It bills only while someone looks at it. The next visit wakes it.
  idleTimeout: 10m
  # A preview that is forgotten is deleted. The next commit starts it again.
  keepPausedFor: 14d
  # An edit, such as another COMMIT or another ConfigMap, starts a new sandbox. The old one serves until that is Ready,
  # and serves on if it fails.
  updatePolicy: Rolling
  # The command is a server: it runs again if it exits.
  restartPolicy: Always
  env:
    - name: COMMIT
      value: none
  files:
    - path: /site/index.html
      valueFrom:
        configMapKeyRef:
          name: site
          key: index.html
  workingDir: /site
  # Your build goes here. A larger site would `git fetch` $COMMIT, in place of `files`.
  setup:
    - echo "<p>Commit $COMMIT</p>" >> index.html
  command: [python3, -m, http.server, "3000"]
  readinessProbe:
    port: 3000
    path: /
---
# Its URL and its token, which are in the Secret preview-port, stay the same from commit to commit.
apiVersion: sandbox.lizard.build/v1alpha1
kind: ExposedPort
metadata:
  name: preview
spec:
  sandboxRef:
    name: preview
  port: 3000
  route: {access: Token}
