//! Creating, reading and ending sandboxes, and their ports.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lizard_emulator::control::{DeadlineField, EndCause, Meddle, Network, TimestampFormat};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn an_empty_create_takes_the_defaults() {
    let lizard = Lizard::start().await;
    let reply = lizard.post(SANDBOXES, json!({})).await.expect(201);
    assert_eq!(reply["id"], reply["sandboxId"]);
    let fields = ["template", "size", "region", "endAt", "projectDefaulted"].map(|field| reply[field].clone());
    assert_eq!(json!(fields), json!(["base", "medium", "us-east-1", null, true]));
}

#[tokio::test]
async fn only_the_get_of_a_settled_sandbox_has_metadata() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.record_lag = HOUR);
    let has = |body: &Value| (body.get("startedAt").is_some(), body.get("metadata").is_some());
    let created = lizard.post(SANDBOXES, json!({ "metadata": { "team": "a" } })).await.expect(201);
    let path = path(created["id"].as_str().unwrap());
    assert_eq!(has(&created), (false, false));
    assert_eq!(has(&lizard.get(&path).await.expect(200)), (false, false));

    lizard.configure(|settings| settings.record_lag = Duration::ZERO);
    assert_eq!(has(&lizard.get(SANDBOXES).await.expect(200)[0]), (true, false));
    assert_eq!(lizard.get(&path).await.expect(200)["metadata"], json!({ "team": "a" }));
}

#[tokio::test]
async fn a_bad_create_says_what_is_wrong_and_makes_nothing() {
    let lizard = Lizard::start().await;
    let entries = |count: u32| Value::from_iter((0..count).map(|key| (key.to_string(), "v")));
    for (body, words) in [
        (json!({ "size": "huge" }), "Unknown size \"huge\". Available: nano, mini"),
        (json!({ "size": "nano", "template": "interpreter" }), "nano cannot run template interpreter"),
        (json!({ "template": "ubuntu" }), "Unknown template \"ubuntu\""),
        (json!({ "template": "desktop-camoufox", "region": "eu-west-lim-a" }), "in eu-west-lim-a"),
        (json!({ "region": "mars" }), "Unknown region \"mars\""),
        (json!({ "region": null }), "Invalid region"),
        (json!({ "timeoutMs": -1 }), "from 0 to 2147483647"),
        (json!({ "timeoutMs": 2_147_483_648_u64 }), "from 0 to 2147483647"),
        (json!({ "timeoutMs": u64::MAX }), "Invalid timeoutMs"),
        (json!({ "metadata": entries(65) }), "at most 64"),
        (json!({ "envs": entries(257) }), "at most 256"),
        (json!({ "envs": { "A": 1 } }), "Invalid envs"),
        (json!({ "volumeId": "a", "volumeName": "b" }), "not both"),
        (json!({ "allowedHosts": vec!["a.example"; 51] }), "at most 50"),
        (json!({ "allowedHosts": ["a.example:443"] }), "ports, URLs and IPv6"),
        (json!({ "allowedHosts": ["172.31.0.1"] }), "private ranges"),
        (json!({ "allowedHosts": ["0.0.0.0/0"] }), "private ranges"),
        (json!({ "allowedHosts": ["203.0.113.0/33"] }), "write a host name"),
        (json!({ "allowedHosts": ["203.0.113.256"] }), "write a host name"),
        (json!({ "allowedHosts": ["a.*.example"] }), "write a host name"),
        (json!({ "allowedHosts": ["a.example"], "internetAccess": true }), "cannot be combined"),
    ] {
        lizard.post(SANDBOXES, body).await.refused(400, words);
    }
    assert_eq!(lizard.state().sandboxes_created, 0);
    lizard.create(json!({ "metadata": entries(64), "envs": entries(256), "timeoutMs": i32::MAX })).await;
}

#[tokio::test]
async fn an_old_server_drops_tags_and_network_limits_in_silence() {
    let lizard = Lizard::start().await;
    let hosts = ["*.Example.com", "172.32.0.1", "203.0.113.0/24"];
    let body = json!({ "metadata": { "a": "b" }, "internetAccess": false, "allowedHosts": hosts });
    let honest = lizard.post(SANDBOXES, body.clone()).await.expect(201);
    assert_eq!((&honest["internetAccess"], &honest["allowedHosts"]), (&json!(false), &json!(hosts)));

    lizard.configure(|settings| (settings.drop_metadata, settings.ignore_network_limits) = (true, true));
    let id = lizard.create(body).await;
    let old = lizard.get(&path(&id)).await.expect(200);
    assert_eq!((old.get("internetAccess"), old.get("allowedHosts"), &old["metadata"]), (None, None, &json!({})));
    assert_eq!(lizard.state().sandbox(&id).unwrap().network, Network::Open);
}

#[tokio::test]
async fn lags_hide_a_new_sandbox_and_show_a_deleted_one() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| (settings.list_lag, settings.not_found_lag) = (HOUR, HOUR));
    let id = lizard.create(json!({})).await;
    lizard.get(&path(&id)).await.refused(404, "Sandbox not found");
    lizard.delete(&path(&id)).await.refused(404, "Sandbox not found");

    lizard.configure(|settings| settings.not_found_lag = Duration::ZERO);
    lizard.get(&path(&id)).await.expect(200);
    assert!(lizard.listed().await.is_empty());

    lizard.configure(|settings| (settings.list_lag, settings.deleted_linger) = (Duration::ZERO, HOUR));
    assert_eq!(lizard.delete(&path(&id)).await.expect(200), json!({ "ok": true }));
    lizard.get(&path(&id)).await.refused(404, "Sandbox not found");
    assert_eq!(lizard.listed().await, [id]);

    lizard.configure(|settings| settings.deleted_linger = Duration::ZERO);
    assert!(lizard.listed().await.is_empty());
}

#[tokio::test]
async fn a_deadline_ends_the_sandbox_and_frees_its_volume() {
    let lizard = Lizard::start().await;
    let volume = lizard.create_volume("data").await;
    let id = lizard.create(json!({ "timeoutMs": 50, "volumeId": volume })).await;
    until("it has ended", || lizard.state().sandboxes.is_empty()).await;
    let state = lizard.state();
    let ended = state.ended_sandbox(&id).unwrap();
    assert_eq!((ended.cause, ended.at), (EndCause::Deadline, ended.last.started + Duration::from_millis(50)));
    assert_eq!(state.volume(&volume).unwrap().attached_to, None);
}

#[tokio::test]
async fn a_moved_deadline_replaces_the_old_one_which_may_be_enforced_late() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.deadline_lag = HOUR);
    let (kept, lapsed) =
        (lizard.create(json!({ "timeoutMs": 1 })).await, lizard.create(json!({ "timeoutMs": 1 })).await);
    let overdue =
        || lizard.state().sandboxes.iter().filter(|sandbox| sandbox.deadline < Some(Timestamp::now())).count();
    until("both are overdue", || overdue() == 2).await;

    let timeout = path(&kept) + "/timeout";
    lizard.post(&timeout, json!({ "timeoutMs": 999 })).await.refused(400, "from 1000 to 2147483647");
    lizard.post(&timeout, json!({})).await.refused(400, "timeoutMs is required");
    lizard.post(&timeout, json!({ "timeoutMs": 3_600_000 })).await.expect(200);
    lizard.configure(|settings| settings.deadline_lag = Duration::ZERO);
    assert_eq!(lizard.listed().await, [kept]);
    assert_eq!(lizard.state().ended_sandbox(&lapsed).unwrap().cause, EndCause::Deadline);
}

#[tokio::test]
async fn a_pause_freezes_the_deadline() {
    let lizard = Lizard::start().await;
    let id = lizard.create(json!({ "timeoutMs": 3_600_000 })).await;
    let deadline = || lizard.state().sandbox(&id).unwrap().deadline.unwrap();
    let before = deadline();
    lizard.set_status(&id, "paused");
    let (paused, pause) = (Timestamp::now(), Duration::from_millis(20));
    until("some time has passed", || Timestamp::now() > paused + pause).await;
    lizard.set_status(&id, "running");
    assert!(deadline() >= before + pause);

    lizard.set_status(&id, "paused");
    lizard.meddle(Meddle::SetDeadline { id: id.clone(), deadline: Some(Timestamp::UNIX_EPOCH) });
    assert_eq!(lizard.get(&path(&id)).await.expect(200)["status"], "paused");
    lizard.set_status(&id, "running");
    lizard.get(&path(&id)).await.refused(404, "Sandbox not found");
}

#[tokio::test]
async fn times_come_in_either_form_under_either_name_and_skewed() {
    let lizard = Lizard::start().await;
    let id = lizard.create(json!({})).await;
    lizard.meddle(Meddle::SetDeadline { id: id.clone(), deadline: Some("2100-01-01T00:00:00Z".parse().unwrap()) });
    assert_eq!(lizard.get(&path(&id)).await.expect(200)["endAt"], "2100-01-01T00:00:00.000Z");

    lizard.configure(|settings| {
        settings.timestamps = TimestampFormat::UnixMs;
        settings.deadline_field = DeadlineField::ExpiresAt;
        settings.clock_skew = SignedDuration::from_secs(-5);
    });
    let sandbox = lizard.get(&path(&id)).await.expect(200);
    assert_eq!((sandbox.get("endAt"), &sandbox["expiresAt"]), (None, &json!(4_102_444_795_000_u64)));
    assert_eq!(sandbox["startedAt"], lizard.state().sandboxes[0].started.as_millisecond() - 5000);
}

#[tokio::test]
async fn ports_need_a_running_sandbox_and_a_free_number() {
    let lizard = Lizard::start().await;
    let id = lizard.create(json!({})).await;
    let port = |port: &str| format!("{}/expose/{port}", path(&id));
    for bad in ["0", "65536", "http"] {
        lizard.post(&port(bad), json!({})).await.refused(400, "from 1 to 65535");
    }
    lizard.post(&port("49983"), json!({})).await.refused(400, "reserved");
    lizard.post(&port("80"), json!({})).await.expect(200);

    lizard.set_status(&id, "paused");
    lizard.post(&port("81"), json!({})).await.refused(409, "Sandbox is paused");
    lizard.delete(&port("80")).await.refused(409, "Sandbox is paused");
    assert_eq!(lizard.state().sandboxes[0].ports, [80].into());
}
