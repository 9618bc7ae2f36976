//! Successful replies in every form that Lizard, or something in front of it, may give them.

use lizard_client::{Class, Sandbox, SnapshotState, State};
use lizard_emulator::control::{DeadlineField, Fault, Meddle, TimestampFormat};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn times_are_read_in_both_forms_and_under_both_names() {
    let lizard = Lizard::start().await;
    let id = lizard.create().await;
    let real = lizard.service().state().sandboxes.remove(0);
    for form in [TimestampFormat::Iso, TimestampFormat::UnixMs] {
        for field in [DeadlineField::EndAt, DeadlineField::ExpiresAt] {
            lizard.configure(|settings| (settings.timestamps, settings.deadline_field) = (form, field));
            let read = lizard.client.get_sandbox(&id).await.unwrap();
            assert_eq!((read.started_at, read.deadline), (Some(real.started), real.deadline), "{form:?} {field:?}");
        }
    }
}

#[tokio::test]
async fn any_status_is_read_and_a_fork_is_known() {
    let lizard = Lizard::start().await;
    let id = lizard.create().await;
    lizard.service().meddle(Meddle::SetForkedFrom { id: id.to_string(), source: "parent".into() }).unwrap();
    for (status, state) in [
        ("ready", State::Running),
        ("pausing", State::Pausing),
        ("paused", State::Paused),
        ("resuming", State::Resuming),
        ("crashed", State::Ended("crashed".into())),
        ("hibernating", State::Other("hibernating".into())),
    ] {
        lizard.service().meddle(Meddle::SetStatus { id: id.to_string(), status: status.into() }).unwrap();
        let read = lizard.client.get_sandbox(&id).await.unwrap();
        assert_eq!((read.state, read.forked), (state, true));
    }
}

#[tokio::test]
async fn odd_fields_and_rows_hide_no_sandbox() {
    let lizard = Lizard::start().await;
    let odd = json!({ "id": "a", "new": { "x": [] }, "size": 4, "endAt": "soon", "metadata": [], "forkedFrom": null });
    lizard.next(Fault::reply(200, json!([odd, null, { "status": "running" }, { "sandboxId": "b" }])));
    let bare = |id: &str| Sandbox { id: id.into(), ..Sandbox::default() };
    assert_eq!(lizard.client.list_sandboxes(&project()).await.unwrap(), [bare("a"), bare("b")]);
}

#[tokio::test]
async fn a_success_that_is_not_lizards_is_neither_a_sandbox_nor_an_empty_list() {
    let lizard = Lizard::start().await;
    for body in ["<html>Sign in</html>", "", "{}", "null", r#"{"id": "#] {
        lizard.next(Fault::reply(200, body));
        let create = lizard.client.create_sandbox(&sandbox()).await.unwrap_err();
        lizard.next(Fault::reply(200, body));
        let list = lizard.client.list_sandboxes(&project()).await.unwrap_err();
        for error in [create, list] {
            assert_eq!(error.class, Class::OutcomeUnknown, "{body:?}");
            assert!(error.message.contains("a proxy answered or the URL is wrong"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_snapshot_is_ready_only_when_lizard_says_so() {
    let lizard = Lizard::start().await;
    let id = lizard.client.create_snapshot(&lizard.create().await, "deps").await.unwrap().id;
    for (status, state) in [
        ("ready", SnapshotState::Ready),
        ("suspended", SnapshotState::Ready),
        ("warming", SnapshotState::Building),
        ("new-word", SnapshotState::Building),
        ("failed", SnapshotState::Failed(Some("no room for [redacted]".into()))),
    ] {
        let error = Some("no room\nfor liz_key".into());
        lizard
            .service()
            .meddle(Meddle::SetSnapshotStatus { id: id.to_string(), status: status.into(), error })
            .unwrap();
        assert_eq!(lizard.client.get_snapshot(&id).await.unwrap().state, state);
    }
}

#[tokio::test]
async fn a_reply_without_an_exit_code_is_no_result_and_output_does_not_print() {
    let lizard = Lizard::start().await;
    lizard.next(Fault::reply(200, json!({"stdout": "sesame"})));
    assert_eq!(lizard.client.exec(&"a".into(), &["true"], HOUR).await.unwrap_err().class, Class::OutcomeUnknown);
    lizard.next(Fault::reply(200, json!({"stdout": "sesame", "exitCode": 3})));
    let output = lizard.client.exec(&"a".into(), &["true"], HOUR).await.unwrap();
    assert_eq!((output.exit_code, output.stdout.as_str()), (3, "sesame"));
    assert!(!format!("{output:?}").contains("sesame"));
}

#[tokio::test]
async fn a_page_from_a_proxy_is_not_a_delete() {
    let lizard = Lizard::start().await;
    for body in ["\n<html>Sign in</html>", "Please sign in"] {
        lizard.next(Fault::reply(200, body));
        assert_eq!(
            lizard.client.delete_sandbox(&"a".into()).await.map_err(|error| error.class),
            Err(Class::OutcomeUnknown),
            "{body}"
        );
    }
    lizard.next(Fault::reply(204, ""));
    lizard.client.delete_sandbox(&"a".into()).await.unwrap();
}

#[tokio::test]
async fn a_fork_s_reply_has_the_copy_or_says_why_not() {
    let lizard = Lizard::start().await;
    let id = lizard.create().await;
    let made = lizard.client.fork_sandbox(&id, HOUR / 2).await.unwrap();
    let real = lizard.service().state().sandboxes.remove(1);
    assert_eq!((made.id.as_str(), made.forked), (real.id.as_str(), true));
    assert_eq!(made.deadline, Some(real.started + HOUR / 2));

    for (reply, class, words) in [
        (json!([{ "error": format!("no host for {KEY}") }]), Class::Busy, "no host for"),
        (json!([{ "error": "full", "code": "SANDBOX_LIMIT_REACHED" }]), Class::Quota, "full"),
        (json!([{ "sandbox": {} }]), Class::OutcomeUnknown, "not what Lizard sends"),
        (json!([]), Class::OutcomeUnknown, "not what Lizard sends"),
    ] {
        lizard.next(Fault::reply(201, &reply));
        let error = lizard.client.fork_sandbox(&id, HOUR).await.unwrap_err();
        assert_eq!(error.class, class, "{reply}");
        assert!(error.message.contains(words) && !error.message.contains(KEY), "{error}");
    }
}
