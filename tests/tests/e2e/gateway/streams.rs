//! Commands, files and the terminal: passed on as they come, and let go of when either side fails.

use futures::{SinkExt, StreamExt};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::*;

const MIB: usize = 1 << 20;
const EXEC: &str = "POST /api/sandboxes/box/exec";

/// A gateway whose Lizard is a socket of the test's, which shows what the emulator cannot: each byte as it arrives.
pub(super) struct Wire {
    g: GatewayFixture,
    pub lizard: TcpListener,
}

impl Wire {
    pub async fn start(flags: &[(&str, &str)]) -> Result<Self> {
        let mut g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
        let operator = g.operator().start().await?;
        provide(&g, SANDBOX, "box", json!({})).await?;
        operator.terminate().await?;
        // Old enough that the gateway does not first ask whether Lizard knows it.
        let old = json!({"status": {"startTime": "2020-01-01T00:00:00Z"}}).to_string();
        g.kubectl.run(["patch", "lsb", "box", "--subresource=status", "--type=merge", "-p", &old]).await?;

        let lizard = TcpListener::bind("127.0.0.1:0").await?;
        let command = g.gateway_command().env("LIZARD_API_URL", format!("http://{}", lizard.local_addr()?));
        g.door = Door::to(&g, command.flags(flags).spawn()?, &g.agent.token).await?;
        Ok(Self { g, lizard })
    }

    /// The gateway, and a sidecar in front of it.
    pub async fn doors(&self) -> Result<[Door; 2]> {
        Ok([self.g.door.clone(), self.g.sidecar(self.g.sidecar_command()?).await?])
    }

    /// Lizard's end of the next call, read up to the end of its head.
    pub async fn accept(&self) -> Result<TcpStream> {
        let (mut socket, _) = tokio::time::timeout(poll::DEADLINE, self.lizard.accept()).await??;
        await_text(&mut socket, "\r\n\r\n").await?;
        Ok(socket)
    }
}

pub(super) async fn await_text(socket: &mut TcpStream, text: &str) -> Result<()> {
    let mut seen = Vec::new();
    while !seen.ends_with(text.as_bytes()) {
        let byte = tokio::time::timeout(poll::DEADLINE, socket.read_u8()).await.map_err(std::io::Error::from).flatten();
        seen.push(byte.with_context(|| format!("no {text:?} in {:?}", String::from_utf8_lossy(&seen)))?);
    }
    Ok(())
}

/// Writes for as long as the other side takes it, and says how many MiB that was.
async fn flood(socket: &mut TcpStream, most: usize, chunk: &[u8]) -> Result<usize> {
    for sent in 0..most {
        if tokio::time::timeout(poll::DEADLINE, socket.write_all(chunk)).await.context("never let go of")?.is_err() {
            return Ok(sent);
        }
    }
    Ok(most)
}

#[tokio::test]
async fn large_bodies_pass_in_both_directions_before_they_are_whole() -> Result<()> {
    let wire = Wire::start(&[]).await?;
    let rest = "x".repeat(19_995);
    for door in wire.doors().await? {
        let mut caller = send_head(&door, "POST /api/sandboxes/box/files", "content-length: 20005\r\n").await?;
        caller.write_all(b"first").await?;
        let mut lizard = wire.accept().await?;
        await_text(&mut lizard, "first").await?;
        caller.write_all(format!("{rest}later").as_bytes()).await?;
        await_text(&mut lizard, "later").await?;

        lizard.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 20000\r\n\r\nearly").await?;
        await_text(&mut caller, "early").await?;
        lizard.write_all(rest.as_bytes()).await?;
        assert_eq!(read_all(&mut caller).await?, rest);
    }
    Ok(())
}

#[tokio::test]
async fn a_body_past_lizards_limit_is_refused_at_once_or_where_it_passes_it() -> Result<()> {
    let wire = Wire::start(&[]).await?;
    for door in wire.doors().await? {
        for (route, length) in [("POST /api/sandboxes/box/files", 150 * MIB + 1), ("POST /api/sandboxes", 200 * MIB)] {
            let mut caller = send_head(&door, route, &format!("content-length: {length}\r\n")).await?;
            await_text(&mut caller, "HTTP/1.1 413").await?;
            await_text(&mut caller, r#"{"error":"The body is over"#).await?;
        }
    }
    assert!(futures::poll!(std::pin::pin!(wire.lizard.accept())).is_pending(), "Lizard was called");

    let mut caller = send_head(&wire.g.door, "POST /api/sandboxes/box/files", "transfer-encoding: chunked\r\n").await?;
    let chunk = [format!("{MIB:x}\r\n").as_bytes(), &vec![b'x'; MIB], b"\r\n"].concat();
    let swallow = async { Ok(tokio::io::copy(&mut wire.accept().await?, &mut tokio::io::sink()).await?) };
    let (sent, received) = tokio::try_join!(flood(&mut caller, 400, &chunk), swallow)?;
    assert!((140..151).contains(&(received as usize / MIB)), "{sent} MiB sent, {received} bytes received");
    await_text(&mut caller, "HTTP/1.1 413").await
}

#[tokio::test]
async fn a_refusal_reaches_a_caller_that_is_still_sending() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    for door in [g.door.clone(), g.sidecar(g.sidecar_command()?).await?] {
        // As the SDKs do, it reads nothing until it has written everything, which is more than sockets hold.
        let length = format!("content-length: {}\r\n", 24 * MIB);
        let mut caller = send_head(&door, "POST /api/sandboxes/absent/files", &length).await?;
        assert_eq!(flood(&mut caller, 24, &vec![b'x'; MIB]).await?, 24, "the connection was reset");
        assert_mentions(&read_all(&mut caller).await?, &["HTTP/1.1 404", "no sandbox absent"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_caller_that_vanishes_frees_its_call_to_lizard() -> Result<()> {
    let wire = Wire::start(&[("--stall-timeout", "1h")]).await?;
    for door in wire.doors().await? {
        for has_answered in [false, true] {
            let mut caller = send_head(&door, EXEC, "accept: text/event-stream\r\n").await?;
            let mut lizard = wire.accept().await?;
            if has_answered {
                lizard.write_all(b"HTTP/1.1 200 OK\r\n\r\n: begun\n\n").await?;
                await_text(&mut caller, "begun").await?;
            }
            drop(caller);
            assert_eq!(read_all(&mut lizard).await?, "");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_caller_that_stops_sending_or_reading_frees_its_call_to_lizard() -> Result<()> {
    let wire = Wire::start(&[("--stall-timeout", "2s")]).await?;
    let mut caller = send_head(&wire.g.door, "POST /api/sandboxes/box/files", "content-length: 10\r\n").await?;
    caller.write_all(b"half").await?;
    assert_mentions(&read_all(&mut caller).await?, &["HTTP/1.1 408"]);
    assert!(futures::poll!(std::pin::pin!(wire.lizard.accept())).is_pending(), "half a small body went to Lizard");

    let mut caller = send_head(&wire.g.door, "POST /api/sandboxes/box/files", "content-length: 20000\r\n").await?;
    caller.write_all(b"half").await?;
    assert_eq!(read_all(&mut wire.accept().await?).await?, "half");
    assert_mentions(&read_all(&mut caller).await?, &["HTTP/1.1 408", r#"{"error":""#]);

    let _asleep = send_head(&wire.g.door, "GET /api/sandboxes/box/files?path=/big", "").await?;
    let mut lizard = wire.accept().await?;
    lizard.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let taken = flood(&mut lizard, 1000, &vec![b'x'; MIB]).await?;
    assert!(taken < 100, "the gateway took {taken} MiB that the caller did not, which is more than sockets hold");
    Ok(())
}

#[tokio::test]
async fn a_stream_that_breaks_never_looks_like_success() -> Result<()> {
    let wire = Wire::start(&[]).await?;
    let script = "from lizard import Sandbox\n\
                  result = Sandbox('box').process.exec_('make', on_stdout=len)\n\
                  print(result.exit_code, result.stdout, result.stderr)";
    let line = "data: {\"stream\":\"stdout\",\"line\":\"so far\"}\n\ndata: {\"stre";
    for door in wire.doors().await? {
        for (framing, end) in [("", ""), ("content-length: 9999\r\n", ""), ("", "\n\nevent: error\ndata: lost\n\n")] {
            let answer = async {
                let mut lizard = wire.accept().await?;
                await_text(&mut lizard, "}").await?;
                let reply = format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n{framing}\r\n{line}{end}");
                Ok(lizard.write_all(reply.as_bytes()).await?)
            };
            let mut python = programs::sdk_python()?;
            let (printed, ()) = tokio::try_join!(door.run(python.args(["-c", script])), answer)?;
            assert_mentions(&printed, &["-1 so far", "broke off"]);
        }

        for cut in ["transfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n", "content-length: 8\r\n\r\nhalf"] {
            let cut_short = async {
                let reply = format!("HTTP/1.1 200 OK\r\n{cut}");
                anyhow::Ok(wire.accept().await?.write_all(reply.as_bytes()).await?)
            };
            let read = async {
                door.request("GET /api/sandboxes/box/files?path=/a").send().await?.error_for_status()?.text().await
            };
            let (file, sent) = tokio::join!(read, cut_short);
            sent?;
            assert!(file.is_err(), "half a file passed for a whole one: {file:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_command_streams_while_it_runs_and_can_be_listed_and_signalled() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    let mut reply = stream(&g.door, &name, "echo begun; sleep 600").await?;
    read_until(&mut reply, "begun").await?;
    let processes = g.door.ok(&format!("GET /api/sandboxes/{name}/processes"), NO_BODY).await?;
    let signal = json!({"pid": processes[0]["pid"], "signal": "SIGKILL"});
    g.door.ok(&format!("POST /api/sandboxes/{name}/processes/signal"), signal).await?;
    let rest = reply.text().await?;
    assert!(rest.contains(r#""exitCode":137"#) && !rest.contains("broke off"), "{rest}");
    Ok(())
}

#[tokio::test]
async fn files_keep_their_bytes_and_their_odd_names_and_the_desktop_starts() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({"template": "desktop"})).await?;
    let route = |route: &str| route.replace(' ', &format!(" /api/sandboxes/{name}"));
    let path = "/tmp/a b+c&user=x/é%2F#?.bin";
    g.door.ok(&route("POST /files"), json!({"path": "/tmp/first", "content": "AP8K", "encoding": "base64"})).await?;
    g.door.ok(&route("POST /files/move"), json!({"from": "/tmp/first", "to": path})).await?;
    let get = async |at: &str| g.door.request(&route(at)).query(&[("path", path)]).send().await;
    assert_eq!(get("GET /files").await?.bytes().await?[..], [0, 255, 10]);
    assert_eq!(get("GET /files/stat").await?.json::<Value>().await?["path"], path);
    g.door.ok(&route("DELETE /files"), json!({"path": path})).await?;
    assert_eq!(get("GET /files").await?.status(), 404);

    assert_eq!(g.door.ok(&route("POST /desktop"), json!({"width": 800, "height": 600})).await?["width"], 800);
    g.door.ok(&route("DELETE /desktop"), NO_BODY).await?;
    assert_eq!(g.door.ok(&route("GET /desktop"), NO_BODY).await?["running"], false);
    Ok(())
}

#[tokio::test]
async fn the_terminal_is_a_shell_over_a_websocket() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    g.door.refused(&format!("GET /api/sandboxes/terminal?id={name}"), NO_BODY, 400).await?;
    for door in [g.door.clone(), g.sidecar(g.sidecar_command()?).await?] {
        let mut request =
            format!("{}/api/sandboxes/terminal?id={name}", door.url.replace("http", "ws")).into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {}", door.key).parse()?);
        let (mut terminal, _) = tokio_tungstenite::connect_async(request).await?;
        terminal.send(Message::binary("echo $((6 * 7))th; exit\n")).await?;
        let mut screen = String::new();
        let close = loop {
            match tokio::time::timeout(poll::DEADLINE, terminal.next()).await?.context("no close frame")?? {
                Message::Close(frame) => break frame.map(|frame| u16::from(frame.code)),
                message => screen += &String::from_utf8_lossy(&message.into_data()),
            }
        };
        assert!(screen.contains("42th") && close == Some(1000), "{close:?}: {screen}");
    }
    Ok(())
}
