# Logging in. tests/tests/e2e/connecting/setup.rs explains the fields.

- name: an X.509 v1 client certificate
  user: {client-certificate-data: <version-1.crt>, client-key-data: <user.key>}
  reaches: "main in default, certificate: version-1"

- name: a key after its parameters, and with the wrong label
  user: {client-certificate: carol.crt, client-key: untidy.key}
  reaches: "main in default, certificate: carol"

- name: a certificate and a token
  user: {client-certificate: carol.crt, client-key: user.key, token: alice}
  reaches: "main in default, certificate: carol, Bearer alice"

- name: a key that is left over
  user: {client-key: absent.key, token: alice}
  reaches: main in default, Bearer alice

- name: the key of another certificate
  user: {client-certificate: carol.crt, client-key: other.key}
  says: [does not belong]

- name: a certificate with no key
  user: {client-certificate: carol.crt}
  says: [client-key]

- name: a token file that ends with a line break
  files: {token: "from-file\r\n"}
  user: {tokenFile: token}
  reaches: main in default, Bearer from-file

- name: a token file wins over a token
  files: {token: from-file}
  user: {token: alice, tokenFile: token}
  reaches: main in default, Bearer from-file

- name: a password
  user: {username: a, password: b}
  reaches: main in default, Basic YTpi

- name: a token and a password
  user: {username: a, password: s3cret, token: s3cret}
  says: [remove one]

- name: impersonation
  user: {token: alice, as: zoë, as-uid: "7", as-groups: [a, b], as-user-extra: {corp.test/scope: [read]}}
  reaches: >-
    main in default, Bearer alice, impersonate-extra-corp.test%2fscope: read, impersonate-group: a,
    impersonate-group: b, impersonate-uid: 7, impersonate-user: zoë

- name: --as keeps the kubeconfig's groups
  user: {token: alice, as: zoe, as-groups: [a]}
  flags: [--as=yves]
  reaches: "main in default, Bearer alice, impersonate-group: a, impersonate-user: yves"

- name: --as-group replaces them
  user: {token: alice, as: zoe, as-groups: [a]}
  flags: [--as=yves, --as-group=b]
  reaches: "main in default, Bearer alice, impersonate-group: b, impersonate-user: yves"

- name: groups to impersonate, and no user
  user: {token: alice, as-groups: [a]}
  says: [as-groups]

- name: a credential plugin runs once, and gets none of the input
  user:
    exec: &plugin
      apiVersion: client.authentication.k8s.io/v1
      command: log-in
      args: ['{"token": "from-plugin"}']
      interactiveMode: IfAvailable
  reaches: main in default, Bearer from-plugin
  logins: 1

- name: a plugin beside the kubeconfig, with variables and the cluster's details
  cluster: {tls-server-name: localhost, extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]}
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: ../bin/log-in
      args: null
      env: [{name: STATUS, value: '{"token": "a", "expirationTimestamp": "2100-01-01T02:00:00.5+02:00"}'}, {name: EMPTY}]
      provideClusterInfo: true
  reaches: main in default, Bearer a
  logins: 1

- name: a plugin is looked for in the caller's PATH
  user: {exec: {<<: *plugin, env: [{name: PATH, value: /absent}]}}
  reaches: main in default, Bearer from-plugin
  logins: 1

- name: a plugin that gives a certificate and a token
  files: {status: "{\"token\": \"a\", \"clientCertificateData\": \"<version-1.crt text>\", \"clientKeyData\": \"<user.key text>\"}\n"}
  user: {exec: {<<: *plugin, args: [--file, .kube/status]}}
  reaches: "main in default, certificate: version-1, Bearer a"
  logins: 1

- name: a certificate makes the plugin needless
  user: {client-certificate: carol.crt, client-key: user.key, exec: *plugin}
  reaches: "main in default, certificate: carol"

- name: a plugin that fails
  user: {exec: {<<: *plugin, args: [--fail, s3cret], interactiveMode: Never}}
  says: [Your session has expired, log-in]
  logins: 1

- name: a plugin that prints no credential
  user: {exec: {<<: *plugin, args: ['{"password": "s3cret"}']}}
  says: [neither a token nor a certificate]
  logins: 1

- name: a plugin that is not installed
  user: {exec: {<<: *plugin, command: gke-auth, installHint: Ask the platform team.}}
  says: [gke-auth, Ask the platform team.]

- name: a plugin that needs a terminal
  user: {exec: {<<: *plugin, interactiveMode: Always}}
  says: [terminal]

- name: a plugin of a version that is gone
  user: {exec: {<<: *plugin, apiVersion: client.authentication.k8s.io/v1alpha1}}
  says: [v1alpha1, upgrade]

- name: an OIDC token
  user:
    auth-provider:
      name: oidc
      config: &oidc
        idp-issuer-url: https://127.0.0.1:<other>
        idp-certificate-authority-data: <ca.crt>
        client-id: kubectl
        id-token: e30.eyJleHAiOjQxMDI0NDQ4MDB9.current
  reaches: main in default, Bearer e30.eyJleHAiOjQxMDI0NDQ4MDB9.current

- name: an OIDC token that has expired
  user: {auth-provider: {name: oidc, config: {<<: *oidc, id-token: e30.eyJleHAiOjF9.old, refresh-token: again}}}
  reaches: main in default, Bearer <id-token>

- name: an OIDC token that cannot be renewed
  user: {auth-provider: {name: oidc, config: {<<: *oidc, id-token: e30.eyJleHAiOjF9.s3cret}}}
  says: [log in again]

- name: an auth provider that is gone
  user: {auth-provider: {name: gcp}}
  says: [gcp, credential plugin]
