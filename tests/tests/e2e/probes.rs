//! `readinessProbe` judges a server as the kubelet would, with each client that a sandbox may have.

use crate::support::*;

/// It answers what `/answer` says: a status, and perhaps a Location. Each request adds its path to `/requests`.
const SERVER: &str = r#"
import http.server, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, *location = (open("/answer").read() if self.path == "/a/probe" else self.path.split("/")[-1]).split()
        print(self.path, file=open("/requests", "a"), flush=True)
        self.send_response(200 if status == "endless" else int(status))
        for target in location:
            self.send_header("Location", target)
        self.end_headers()
        while status == "endless":
            self.wfile.write(b"x" * 20000)
            time.sleep(0.1)

http.server.ThreadingHTTPServer((sys.argv[1], 3000), Handler).serve_forever()
"#;

/// `interpreter` has curl, `base` has Python, and `base` with no `python3` on the PATH has busybox's wget.
const CLIENTS: [(&str, &str, &str); 3] =
    [("curl", "interpreter", "python3"), ("python", "base", "python3"), ("wget", "base", "python")];

fn server((_, template, python): (&str, &str, &str), address: &str, answer: &str) -> Value {
    json!({
        "template": template,
        "env": [{"name": "http_proxy", "value": "http://127.0.0.1:1"}],
        "files": [{"path": "/server.py", "content": SERVER}, {"path": "/answer", "content": answer}],
        "setup": [format!("[ {python} = python3 ] || rm /usr/local/bin/python3")],
        "command": [python, "/server.py", address],
        "readinessProbe": {"port": 3000, "path": "/a/probe"},
    })
}

#[tokio::test]
async fn a_redirect_is_followed_only_on_the_same_host() -> Result<()> {
    let f = Fixture::start().await?;
    for client in CLIENTS {
        f.apply(SANDBOX, client.0, server(client, "0.0.0.0", "302 503")).await?;
    }
    for (name, ..) in CLIENTS {
        let sandbox = f.waiting(SANDBOX, name, Reason::WaitingForProbe).await?;
        prints(&f, &sandbox, "[ $(grep -c ^/a/503 /requests) -ge 3 ] && echo followed", "followed\n").await?;
        assert_eq!(f.get(SANDBOX, name).await?.reason(), "WaitingForProbe", "{name}");
        // Another name is another host, and nothing listens there.
        f.lizard.run(sandbox.id(), "echo 302 http://localhost:1/login >/answer").await?;
    }
    for (name, ..) in CLIENTS {
        f.ready(SANDBOX, name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_body_that_never_ends_passes_and_so_does_a_server_on_one_address() -> Result<()> {
    let f = Fixture::start().await?;
    for client in CLIENTS {
        f.apply(SANDBOX, client.0, server(client, "127.0.0.2", "301 /endless")).await?;
    }
    for (name, ..) in CLIENTS {
        f.ready(SANDBOX, name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_third_failure_in_a_row_takes_ready_away_until_the_next_success() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "web", server(CLIENTS[0], "0.0.0.0", "204")).await?;
    f.lizard.run(sandbox.id(), "echo 302 /500 >/answer.new && mv /answer.new /answer").await?;
    f.waiting(SANDBOX, "web", Reason::WaitingForProbe).await?;
    let failures: u32 = f.lizard.run(sandbox.id(), "grep -c ^/500 /requests").await?.trim().parse()?;
    assert!(failures >= 3, "Ready went after {failures} failures");

    f.lizard.run(sandbox.id(), "echo 200 >/answer").await?;
    let again = f.ready(SANDBOX, "web").await?;
    assert_eq!((again.id(), &again["status"]["restartCount"]), (sandbox.id(), &Value::Null));
    Ok(())
}
