//! Lizard's errors: their classes, their details, and what is kept out of them.

use std::time::Duration;

use lizard_client::{Class, EnvValue, Error, NewSandbox};
use lizard_emulator::control::{Fault, Plan};
use serde_json::json;

use crate::support::*;

async fn error_for(lizard: &Lizard, fault: Fault) -> Error {
    lizard.next(fault);
    lizard.client.create_sandbox(&sandbox()).await.unwrap_err()
}

#[tokio::test]
async fn each_code_has_its_class_in_both_shapes() {
    let lizard = Lizard::start().await;
    for (status, class, codes) in [
        (400, Class::Refused, "PROJECT_REQUIRED SANDBOX_SIZE_NOT_ALLOWED SANDBOX_ENVIRONMENT_NOT_FOUND"),
        (400, Class::Refused, "DESKTOP_NOT_SUPPORTED AGENT_NOT_IN_SANDBOX"),
        (400, Class::Refused, "volume_shrink_unsupported volume_not_resizable invalid_volume_size volume_too_large"),
        (402, Class::PaymentRequired, "PAYMENT_REQUIRED UNPAID_INVOICE INSUFFICIENT_CREDITS"),
        (403, Class::Refused, "SANDBOX_SIZE_NOT_ALLOWED TRIAL_SANDBOX_SIZE TRIAL_SANDBOX_REGION"),
        (403, Class::Refused, "TRIAL_SANDBOX_LIFETIME SNAPSHOT_SCOPE"),
        // A feature that is off holds back only what asks for it.
        (403, Class::Refused, "SCHEDULES_NOT_ENABLED SANDBOX_ENVIRONMENTS_NOT_ENABLED SCHEDULE_CREATOR_ONLY"),
        (403, Class::QuotaForSize, "TRIAL_SIZE_RUNNING"),
        (403, Class::Quota, "volume_quota_exceeded"),
        (403, Class::Unauthorized, "ACCOUNT_SCOPE_REQUIRED PROJECT_OUT_OF_SCOPE"),
        (409, Class::Busy, "volume_not_provisioned volume_resize_in_progress"),
        (409, Class::Refused, "volume_too_full_to_shrink SCHEDULE_ONLY_AT_CREATE TRIAL_ACTIVE"),
        (429, Class::Quota, "SANDBOX_LIMIT_REACHED WORKSPACE_SANDBOX_LIMIT WORKSPACE_USAGE_LIMIT SCHEDULE_LIMIT"),
        (429, Class::StartsLimited, "SANDBOX_RATE_LIMITED"),
        (429, Class::Busy, "EXEC_LIMIT_REACHED"),
        (503, Class::RegionUnavailable, "region_unavailable volume_capacity_unavailable"),
        (504, Class::OutcomeUnknown, "volume_resize_timeout"),
    ] {
        for code in codes.split(' ') {
            let code_first = (code == code.to_uppercase()).then(|| json!({ "error": code, "message": "No." }));
            for body in code_first.into_iter().chain([json!({ "error": "No.", "code": code })]) {
                let error = error_for(&lizard, Fault::reply(status, &body)).await;
                assert_eq!((error.class, error.code.as_deref()), (class, Some(code)), "{body}");
                assert_eq!(error.to_string(), format!("No. (HTTP {status} {code})"));
            }
        }
    }
}

#[tokio::test]
async fn an_error_without_a_code_has_its_class_by_status_and_words() {
    let lizard = Lizard::start().await;
    for (status, words, class) in [
        (400, "Invalid region", Class::Refused),
        (401, "Unauthorized", Class::Unauthorized),
        (404, "Sandbox already deleted", Class::NotFound),
        (408, "Timed out", Class::OutcomeUnknown),
        (409, "Project is being deleted", Class::Refused),
        (409, "Volume is already attached to another sandbox", Class::Busy),
        (409, "The volume is not ready", Class::Busy),
        (413, "Too large", Class::Refused),
        (429, "Slow down", Class::RateLimited),
        (500, "Internal error", Class::OutcomeUnknown),
        (501, "Not implemented", Class::Refused),
        (503, "Unavailable", Class::OutcomeUnknown),
        (504, "Timed out", Class::OutcomeUnknown),
    ] {
        let error = error_for(&lizard, Fault::reply(status, json!({ "error": words }))).await;
        assert_eq!(error, Error { status: Some(status), ..Error::new(class, words) });
    }
}

#[tokio::test]
async fn an_error_that_is_not_lizards_proves_nothing_and_is_not_repeated() {
    let lizard = Lizard::start().await;
    for status in [400, 403, 404, 502] {
        for body in ["<h1>nginx</h1>", "", "[]", r#"{"message": "nginx"}"#] {
            let error = error_for(&lizard, Fault::reply(status, body)).await;
            assert_eq!(error.class, Class::OutcomeUnknown, "{status} {body}");
            assert!(error.message.contains("a proxy answered") && !error.message.contains("nginx"), "{error}");
        }
    }
}

#[tokio::test]
async fn the_wait_is_read_from_the_header_or_the_body() {
    let lizard = Lizard::start().await;
    let wait = async |fault| error_for(&lizard, fault).await.retry_after;
    let header = |value| Fault::reply_with_header(429, "", "retry-after", value);
    assert_eq!(wait(Fault::rate_limited(7)).await, Some(Duration::from_secs(7)));
    assert_eq!(
        wait(Fault::reply(429, json!({ "error": "No.", "retryAfterS": 9 }))).await,
        Some(Duration::from_secs(9))
    );
    assert!(wait(header("Fri, 01 Jan 2100 00:00:00 GMT")).await > Some(HOUR));
    for nonsense in ["-1", "NaN", "1e400", "soon"] {
        assert_eq!(wait(header(nonsense)).await, None, "{nonsense}");
    }
}

#[tokio::test]
async fn a_refusal_comes_with_its_remedy() {
    let lizard = Lizard::start().await;
    let create = async |new| lizard.client.create_sandbox(&new).await;
    let error = create(NewSandbox { template: "ubuntu".into(), ..sandbox() }).await.unwrap_err();
    assert!(error.message.contains("ubuntu") && error.message.contains("interpreter"), "{error}");

    lizard.configure(|settings| settings.plan = Plan::Pro);
    let big = || NewSandbox { size: "big".into(), ..sandbox() };
    create(big()).await.unwrap();
    create(big()).await.unwrap();
    assert_eq!(create(big()).await.unwrap_err().class, Class::QuotaForSize);

    lizard.configure(|settings| settings.payment_required = Some("past_due".into()));
    assert_eq!(
        create(sandbox()).await.unwrap_err().to_string(),
        "Pay the open invoice to create resources (HTTP 402 UNPAID_INVOICE); see https://lizard.example/billing/invoice"
    );
}

#[tokio::test]
async fn an_echoed_request_shows_neither_key_nor_secret() {
    let lizard = Lizard::start().await;
    let new = NewSandbox { envs: [("T".into(), EnvValue::Secret("open-sesame".into()))].into(), ..sandbox() };
    let quoted = format!("{KEY} may not set T=open-sesame");
    let everywhere = json!({ "error": quoted, "code": KEY, "billingUrl": quoted, "templates": [quoted] });
    for fault in [Fault::echo(400), Fault::reply(402, everywhere)] {
        lizard.next(fault);
        let error = lizard.client.create_sandbox(&new).await.unwrap_err();
        let printed = format!("{error} {error:?} {new:?}");
        assert!(error.message.contains("[redacted]"), "{printed}");
        assert!(!printed.contains(KEY) && !printed.contains("sesame"), "{printed}");
    }
}

#[tokio::test]
async fn an_echoed_file_shows_neither_as_text_nor_encoded() {
    let lizard = Lizard::start().await;
    let encoded = "b3Blbi1zZXNhbWU=";
    lizard.next(Fault::reply(400, json!({ "error": format!("cannot write open-sesame ({encoded})") })));
    let error = lizard.client.write_file(&"a".into(), "/key", b"open-sesame").await.unwrap_err();
    assert_eq!(error.message, "cannot write [redacted] ([redacted])");
}

#[tokio::test]
async fn a_quoted_guess_does_not_tell_whether_it_is_a_piece_of_the_key() {
    let lizard = Lizard::start().await;
    let guess = &KEY[2..12];
    let error = lizard.client.create_sandbox(&NewSandbox { template: guess.into(), ..sandbox() }).await.unwrap_err();
    assert!(error.message.contains(guess), "{error}");
}
