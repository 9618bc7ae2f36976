# The way to the server, and trusting it. tests/tests/e2e/connecting/setup.rs explains the fields.

- name: a server with a path, as behind Rancher
  cluster: {server: "https://localhost:<main>/k8s/clusters/c-1/"}
  reaches: main/k8s/clusters/c-1 in default, Bearer alice

- name: IPv6
  cluster: {server: "https://[::1]:<ipv6>"}
  reaches: ipv6 in default, Bearer alice

- name: plain HTTP gets no credentials
  cluster: {server: "http://127.0.0.1:<plain>"}
  reaches: plain in default

- name: a server with no scheme
  cluster: {server: "127.0.0.1:<plain>"}
  reaches: plain in default

- name: a password in the server's URL
  cluster: {server: "https://a:b@127.0.0.1:<main>"}
  user: {client-certificate: carol.crt, client-key: user.key}
  reaches: "main in default, certificate: carol, Basic YTpi"

- name: base64 in several lines
  files:
    first: 'clusters: [{name: main, cluster: {server: "https://127.0.0.1:<other>", certificate-authority-data: "<ca.crt lines>\n"}}]'
  env: {KUBECONFIG: ".kube/first:.kube/config"}
  reaches: other in default, Bearer alice

- name: the server's own certificate in place of its CA
  cluster: {certificate-authority: server.crt}
  reaches: main in default, Bearer alice

- name: a server whose certificate is a self-signed CA, as openssl req makes
  cluster: {server: "https://127.0.0.1:<self-signed>", certificate-authority: self-signed.crt}
  reaches: self-signed in default, Bearer alice

- name: its own certificate, but expired
  cluster: {server: "https://127.0.0.1:<expired>", certificate-authority: expired.crt}
  says: [expired]

- name: its own certificate, but for another name
  cluster: {certificate-authority: server.crt, tls-server-name: another.test}
  says: [another.test]

- name: a self-signed certificate that is not the trusted one
  cluster: {server: "https://127.0.0.1:<self-signed>"}
  says: [certificate]

- name: another CA
  cluster: {certificate-authority: self-signed.crt}
  says: [certificate]

- name: the system's authorities
  cluster: {certificate-authority: ""}
  env: {SSL_CERT_FILE: .kube/ca.crt}
  reaches: main in default, Bearer alice

- name: the system's authorities do not know it
  cluster: {certificate-authority: ""}
  says: [certificate]

- name: a CA and no verification
  cluster: {insecure-skip-tls-verify: true}
  says: [insecure-skip-tls-verify, remove one]

- name: a CA file that is missing
  cluster: {certificate-authority: absent.crt}
  says: [.kube/absent.crt]

- name: a SOCKS proxy, which resolves the name
  cluster: {server: "https://localhost:<main>", proxy-url: "socks5://127.0.0.1:<socks-proxy>"}
  reaches: main in default, Bearer alice; via socks-proxy to localhost

- name: a SOCKS proxy with a password
  cluster: {proxy-url: "socks5://me:p%40ss@127.0.0.1:<socks-proxy>"}
  reaches: main in default, Bearer alice; via socks-proxy to 127.0.0.1 as me:p@ss

- name: proxy-url wins over the environment
  cluster: {proxy-url: "http://me:p%40ss@127.0.0.1:<http-proxy>"}
  env: {NO_PROXY: "*", HTTPS_PROXY: "socks5://127.0.0.1:<socks-proxy>"}
  reaches: main in default, Bearer alice; via http-proxy to 127.0.0.1 as me:p@ss

- name: a proxy over TLS
  cluster: {proxy-url: "https://127.0.0.1:<https-proxy>"}
  reaches: main in default, Bearer alice; via https-proxy to 127.0.0.1

- name: a proxy of an unknown kind
  cluster: {proxy-url: "ftp://me:s3cret@127.0.0.1:<http-proxy>"}
  says: [proxy-url, socks5]

- name: HTTPS_PROXY spares loopback, as for kind
  env: {HTTPS_PROXY: "http://127.0.0.1:<http-proxy>"}
  reaches: main in default, Bearer alice

# 0.0.0.0 leads to this machine, and yet does not count as loopback.
- name: https_proxy with no scheme
  cluster: &remote {server: "https://0.0.0.0:<main>", tls-server-name: localhost}
  env: {HTTPS_PROXY: "", https_proxy: "localhost:<http-proxy>", NO_PROXY: ",10.0.0.0/8,0.0.0.0:1,.svc,"}
  reaches: main in default, Bearer alice; via http-proxy to 0.0.0.0

- name: SOCKS in HTTPS_PROXY
  cluster: *remote
  env: {HTTPS_PROXY: "socks5h://127.0.0.1:<socks-proxy>"}
  reaches: main in default, Bearer alice; via socks-proxy to 0.0.0.0

- name: a network in no_proxy
  cluster: *remote
  env: {HTTPS_PROXY: "http://127.0.0.1:<http-proxy>", no_proxy: "corp.test, 0.0.0.0/8"}
  reaches: main in default, Bearer alice

- name: an address and its port in NO_PROXY
  cluster: *remote
  env: {HTTPS_PROXY: "http://127.0.0.1:<http-proxy>", NO_PROXY: "0.0.0.0:<main>"}
  reaches: main in default, Bearer alice

- name: HTTP_PROXY and ALL_PROXY are not for HTTPS
  cluster: *remote
  env: {HTTP_PROXY: "http://127.0.0.1:<http-proxy>", ALL_PROXY: "socks5://127.0.0.1:<socks-proxy>"}
  reaches: main in default, Bearer alice
