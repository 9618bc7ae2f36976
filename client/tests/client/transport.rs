//! Keys, URLs, deadlines and connections.

use std::time::Duration;

use lizard_client::{Class, Deadlines};
use lizard_emulator::control::{Fault, Operation};
use tokio::io::AsyncReadExt;

use crate::support::*;

#[tokio::test]
async fn a_key_with_a_line_end_and_a_url_with_a_slash_just_work() {
    let lizard = Lizard::start().await;
    for (after_url, after_key) in [("/", "\n"), ("//\n", "\r\n")] {
        let client = client(&(lizard.emulator.url() + after_url), &format!("{KEY}{after_key}"), PATIENT);
        assert_eq!(client.list_projects().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_path_in_the_url_comes_before_the_route() {
    let lizard = Lizard::start().await;
    let client = client(&(lizard.emulator.url() + "/via/proxy/"), KEY, PATIENT);
    lizard.next(Fault::echo(400));
    let echo = client.get_sandbox(&"a".into()).await.unwrap_err();
    assert!(echo.message.contains("GET /via/proxy/api/sandboxes/a "), "{echo}");
    // The emulator has nothing there, which must not read as the sandbox being gone.
    assert_eq!(client.get_sandbox(&"a".into()).await.unwrap_err().class, Class::OutcomeUnknown);
}

#[tokio::test]
async fn an_odd_id_stays_one_segment_or_is_not_sent() {
    let lizard = Lizard::start().await;
    for id in ["a/expose/80", "../projects/emulator", "a?b=c", "a#b", "%2e%2e", "a\\..\\b", " a b ", "é\0"] {
        assert_eq!(lizard.client.delete_sandbox(&id.into()).await.unwrap_err().class, Class::NotFound, "{id:?}");
        let call = lizard.service().calls().log.pop().unwrap();
        assert_eq!((call.operation, call.target.as_deref()), (Operation::DeleteSandbox, Some(id)));
    }
    lizard.service().forget_calls();
    for id in ["", ".", "..", ".\n."] {
        let error = lizard.client.delete_volume(&project(), &id.into()).await.unwrap_err();
        assert_eq!((error.class, error.message.as_str()), (Class::Refused, "that is not a valid id or name"));
    }
    assert_eq!(lizard.service().calls().total(), 0);
}

#[tokio::test]
async fn a_create_is_sent_once_however_it_fails() {
    let lizard = Lizard::start().await;
    for fault in [Fault::lost_reply(), Fault::dropped_request(), Fault::status(503), Fault::status(504).after_effect()]
    {
        // A connection that has been used before is the one on which HTTP libraries like to try again.
        lizard.client.list_projects().await.unwrap();
        lizard.service().forget_calls();
        lizard.next(fault.clone());
        assert_eq!(lizard.client.create_sandbox(&sandbox()).await.unwrap_err().class, Class::OutcomeUnknown);
        assert_eq!(lizard.service().calls().total(), 1, "{fault:?}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (lizard, elsewhere) = (Lizard::start().await, Lizard::start().await);
    for status in [301, 302, 307, 308] {
        lizard.next(Fault::reply_with_header(status, "", "location", elsewhere.emulator.url() + "/api/projects"));
        assert_eq!(lizard.client.list_projects().await.unwrap_err().status, Some(status));
    }
    assert_eq!(elsewhere.service().calls().total(), 0);
}

#[tokio::test]
async fn creates_and_other_calls_each_have_their_own_deadline() {
    let lizard = Lizard::start().await;
    lizard.service().add_fault(Fault::hold()).unwrap();
    let (url, short) = (lizard.emulator.url(), Duration::from_millis(200));
    let create =
        client(&url, KEY, Deadlines { create: short, ..PATIENT }).create_sandbox(&sandbox()).await.unwrap_err();
    let other = client(&url, KEY, Deadlines { other: short, ..PATIENT }).delete_sandbox(&"a".into()).await.unwrap_err();
    let snapshot = client(&url, KEY, Deadlines { snapshot: short, ..PATIENT })
        .create_snapshot(&"a".into(), "b")
        .await
        .unwrap_err();
    for error in [create, snapshot, other] {
        assert_eq!((error.class, error.message.as_str()), (Class::OutcomeUnknown, "no answer within 200ms"));
    }
}

#[tokio::test]
async fn a_refused_connection_is_known_to_have_sent_nothing() {
    // Bound, so that nothing else can take the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let client = client(&format!("http://{}", socket.local_addr().unwrap()), KEY, PATIENT);
    let error = client.create_sandbox(&sandbox()).await.unwrap_err();
    assert_eq!(error.class, Class::Unreachable);
    assert!(error.message.starts_with("cannot connect: "), "{error}");
}

#[tokio::test]
async fn no_server_is_offered_http2() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = lizard_client::http_client().no_proxy().tls_certs_only([]).build().unwrap();
    tokio::spawn(client.get(format!("https://{}", server.local_addr().unwrap())).send());

    let (mut connection, _) = server.accept().await.unwrap();
    let mut header = [0; 5];
    connection.read_exact(&mut header).await.unwrap();
    let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    connection.read_exact(&mut hello).await.unwrap();
    // TLS's list of protocols: its length, and then the length and the name of each.
    let only_http1 = b"\x00\x09\x08http/1.1";
    assert!(hello.windows(only_http1.len()).any(|bytes| bytes == only_http1), "{}", hello.escape_ascii());
}
