# Flags in place of a kubeconfig's fields. tests/tests/e2e/connecting/setup.rs explains the fields.

- name: flags that are empty, as from variables that are not set
  context: {namespace: team}
  flags: [-n, "", --kubeconfig, "", --server=, --token=, --certificate-authority=, --client-key=, --as-uid=]
  reaches: main in team, Bearer alice

- name: the last of a repeated flag wins
  flags: [-n, first, --context=main, --context=other, -n, last, --request-timeout=0, --request-timeout=1m30s]
  reaches: other in last, Bearer bob

- name: no kubeconfig, as in a CI job
  env: {KUBECONFIG: absent}
  flags: [--server=https://127.0.0.1:<other>, --token=ci, --certificate-authority=.kube/ca.crt, --request-timeout=30]
  reaches: other in default, Bearer ci

- name: --server keeps the user and the CA, but not the name of the other server
  cluster: {tls-server-name: elsewhere.test}
  flags: [-s, "https://127.0.0.1:<other>"]
  reaches: other in default, Bearer alice

- name: a token is not sent in the clear
  flags: [--server=http://127.0.0.1:<plain>, --token=ci]
  reaches: plain in default

- name: a --server that is no URL
  flags: ["--server=https://a:s3cret@[/"]
  says: [--server]

- name: a --tls-server-name that the certificate lacks
  flags: [--tls-server-name=elsewhere.test]
  says: [elsewhere.test]

- name: --insecure-skip-tls-verify replaces the CA
  cluster: {server: "https://127.0.0.1:<self-signed>"}
  flags: [--insecure-skip-tls-verify=true]
  reaches: self-signed in default, Bearer alice

- name: --insecure-skip-tls-verify=false verifies
  cluster: {server: "https://127.0.0.1:<self-signed>"}
  flags: [--insecure-skip-tls-verify, --insecure-skip-tls-verify=false]
  says: [certificate]

- name: --certificate-authority replaces the kubeconfig's
  cluster: {server: "https://127.0.0.1:<self-signed>", certificate-authority: "", certificate-authority-data: <ca.crt>}
  flags: [--certificate-authority=.kube/self-signed.crt]
  reaches: self-signed in default, Bearer alice

- name: --certificate-authority turns verification on
  cluster: {server: "https://127.0.0.1:<self-signed>", certificate-authority: "", insecure-skip-tls-verify: true}
  flags: [--certificate-authority=.kube/ca.crt]
  says: [certificate]

- name: a CA, and no verification
  flags: [--certificate-authority=.kube/ca.crt, --insecure-skip-tls-verify]
  says: [leave out]

- name: --token makes the credential plugin needless
  user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: log-in, args: ['{"token": "a"}']}}
  flags: [--token=ci]
  reaches: main in default, Bearer ci

- name: a token file wins even over --token
  files: {token: from-file}
  user: {tokenFile: token}
  flags: [--token=ci]
  reaches: main in default, Bearer from-file

- name: a client certificate
  flags: [--client-certificate=.kube/carol.crt, --client-key=.kube/user.key]
  reaches: "main in default, certificate: carol, Bearer alice"

- name: --as-group and --as-uid go with the kubeconfig's user to impersonate
  user: {token: alice, as: zoe}
  flags: [--as-group=a, --as-uid=7]
  reaches: "main in default, Bearer alice, impersonate-group: a, impersonate-uid: 7, impersonate-user: zoe"

- name: --as-group with nobody to impersonate
  flags: [--as-group=a]
  says: [add --as]

- name: --token replaces a pod's own
  pod: true
  env: &pod {KUBERNETES_SERVICE_HOST: 127.0.0.1, KUBERNETES_SERVICE_PORT: <other>, KUBECONFIG: absent}
  flags: [--token=ci]
  reaches: other in its-own, Bearer ci

- name: another --server does not get a pod's token
  pod: true
  env: *pod
  flags: [--server=https://127.0.0.1:<main>, --certificate-authority=.kube/ca.crt, --token=ci]
  reaches: main in its-own, Bearer ci
