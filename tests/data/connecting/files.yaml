# Finding, reading and merging kubeconfigs. tests/tests/e2e/connecting/setup.rs explains the fields.

- name: the usual place
  reaches: main in default, Bearer alice

- name: empty fields
  cluster: {certificate-authority-data: "", proxy-url: "", tls-server-name: ""}
  context: {namespace: ""}
  user: {token: alice, tokenFile: "", client-certificate: "", client-key-data: "", username: "", password: "", as: ""}
  reaches: main in default, Bearer alice

- name: null fields, and fields that nobody knows
  cluster: {extensions: null, insecure-skip-tls-verify: null, colour: [red]}
  context: {namespace: null, extensions: [{name: minikube, extension: null}]}
  user: {token: alice, exec: null, auth-provider: null, as-groups: null, as-user-extra: {}}
  reaches: main in default, Bearer alice

- name: an empty KUBECONFIG
  env: {KUBECONFIG: ""}
  context: {namespace: team}
  reaches: main in team, Bearer alice

- name: a list with a missing file, an empty file, empty entries and a repetition
  files: {empty: "", comment: "# nothing yet\n"}
  env: {KUBECONFIG: ":absent:.kube/empty:.kube/comment::.kube/config:<home>/.kube/config:"}
  reaches: main in default, Bearer alice

- name: the first file is as kubectl writes an empty one
  files:
    first: |
      apiVersion: v1
      clusters: null
      contexts: null
      current-context: ""
      kind: Config
      preferences: {}
      users: null
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: main in default, Bearer alice

- name: the first file chooses a context of the second
  files: {first: "current-context: other"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in others, Bearer bob

- name: an entry of the first file wins whole
  files: {first: "{contexts: [{name: main, context: {cluster: other, user: main}}], users: [{name: main, user: {token: first}}]}"}
  context: {namespace: lost}
  user: {token: alice, as: lost}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in default, Bearer first

- name: paths start at the file that has them
  files: {users/config: "users: [{name: main, user: {client-certificate: ../carol.crt, client-key: ./../user.key}}]"}
  env: {KUBECONFIG: ".kube/users/config:.kube/config"}
  reaches: "main in default, certificate: carol"

- name: a path that leads out of a linked folder
  files: {dotfiles/kube/config: "users: [{name: main, user: {tokenFile: ../.kube/token}}]", token: beside}
  links: {linked: .kube/dotfiles/kube}
  env: {KUBECONFIG: "linked/config:.kube/config"}
  reaches: main in default, Bearer beside

- name: saved by Notepad
  files:
    config: &by-hand |
      # Written by hand.
      current-context: a

      contexts:
        - {name: a, context: {cluster: a, user: a, namespace: team}}
      clusters:
        - name: a
          cluster:
            server: https://127.0.0.1:<main>
            insecure-skip-tls-verify: yes
      users:
        - name: a
          user:
            token: alice
  encoding: Notepad
  reaches: main in team, Bearer alice

- name: saved by PowerShell
  files: {config: *by-hand}
  encoding: PowerShell
  reaches: main in team, Bearer alice

- name: a key that is there twice, as after appending one file to another
  files: {first: "current-context: main\nkind: Config\ncurrent-context: other\nkind: Config\n"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in others, Bearer bob

- name: only the first document counts
  files: {first: "---\nkind: Config\n---\ncurrent-context: other\n"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: main in default, Bearer alice

- name: anchors and merge keys
  files:
    first: |
      contexts:
        - {name: base, context: &base {cluster: other, user: main, namespace: lost}}
        - {name: main, context: {<<: *base, namespace: team}}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in team, Bearer alice

- name: JSON with tabs
  files: {first: "{\n\t\"current-context\":\t\"other\"\n}"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in others, Bearer bob

- name: entries that are broken and not in use
  files: {first: "{contexts: [{name: a, context: {}}, {name: b}], users: [{name: a, user: {client-key: absent, exec: {}}}]}"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: main in default, Bearer alice

- name: no kubeconfig, and KUBERNETES_MASTER
  env: {KUBECONFIG: absent}
  reaches: fallback in default

- name: flags choose among the entries
  flags: [--context=other, --user=main, --namespace=mine]
  reaches: other in mine, Bearer alice

- name: flags that are empty
  context: {namespace: team}
  flags: [--context=, --cluster=, --user=, --as=]
  reaches: main in team, Bearer alice

- name: --kubeconfig replaces KUBECONFIG, and flags need no context
  files: {first: "current-context: other"}
  env: {KUBECONFIG: .kube/first}
  flags: [--kubeconfig=.kube/config, --cluster=other]
  reaches: other in default, Bearer alice

- name: a --kubeconfig that is missing
  flags: [--kubeconfig=absent]
  says: [absent, --kubeconfig]

- name: a --user that is missing
  flags: [--user=typo]
  says: [typo, get-users]

- name: a current context that is missing
  files: {first: "current-context: deleted"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  says: [deleted, get-contexts]

- name: a folder in KUBECONFIG
  env: {KUBECONFIG: ".kube:.kube/config"}
  says: [directory, KUBECONFIG]

- name: a file that is not YAML
  files: {first: "users:\n- name: a\n  user: {token: s3cret\n"}
  env: {KUBECONFIG: ".kube/config:.kube/first"}
  says: [.kube/first, line]

- name: a field of the wrong type
  user: {as-groups: s3cret}
  says: [.kube/config, '"main"', user.as-groups]

- name: two users of one name
  files: {first: "users: [{name: main, user: {token: a}}, {name: main, user: {token: b}}]"}
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  says: [.kube/first, two users]

- name: a namespace that would change the path
  context: {namespace: a/b}
  says: [a/b, set-context]
