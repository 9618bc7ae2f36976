//! Keys, routes and bodies, whatever the operation.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn either_header_carries_the_key_until_it_is_rotated() {
    let lizard = Lizard::start().await;
    let projects = || lizard.keyless("GET", "/api/projects");
    send(projects().header("x-api-key", KEY)).await.expect(200);
    send(projects().bearer_auth(KEY)).await.expect(200);
    assert_eq!(send(projects()).await.expect(401), json!({ "error": "Unauthorized" }));

    lizard.configure(|settings| settings.api_key = "liz_new".into());
    send(projects().bearer_auth(KEY)).await.refused(401, "Unauthorized");
    send(projects().bearer_auth("liz_new")).await.expect(200);
}

#[tokio::test]
async fn a_wrong_url_is_a_404_that_is_not_json() {
    let lizard = Lizard::start().await;
    for path in ["//api/sandboxes", "/api/sandboxes/", "/v1/api/sandboxes", "/api/nothing", "/api/sandboxes/a/b", "/"] {
        let answer = lizard.get(path).await;
        assert_eq!((answer.status, answer.text.as_str()), (404, "404 Not Found"), "{path}");
    }
}

#[tokio::test]
async fn what_is_not_modelled_is_501_and_has_no_effect() {
    let lizard = Lizard::start().await;
    for (method, path) in [
        ("POST", "/api/sandboxes/a/schedules"),
        ("GET", "/api/sandboxes/a/files/watch/events"),
        ("PATCH", "/api/sandbox-snapshots/a"),
        ("DELETE", "/api/projects/emulator"),
        ("GET", "/api/billing/summary"),
    ] {
        send(lizard.request(method, path)).await.refused(501, &format!("does not model {method} {path}"));
    }
    for field in ["lizardToken", "proxy", "repo", "repoWorkflows"] {
        lizard.post(SANDBOXES, json!({ field: "x" })).await.refused(501, &format!("the field {field} "));
    }
    assert_eq!(lizard.state().sandboxes_created, 0);
    lizard.create(json!({ "aFieldThatLizardDoesNotKnow": 1 })).await;
}

#[tokio::test]
async fn a_body_that_is_no_json_object_is_refused() {
    let lizard = Lizard::start().await;
    for body in [&b""[..], b"null", b"[]", b"{", b"\xff\xfe", &[b'['; 10_000]] {
        for path in [SANDBOXES, VOLUMES] {
            send(lizard.request("POST", path).body(body.to_vec())).await.refused(400, "must be a JSON object");
        }
    }
    send(lizard.request("POST", SANDBOXES).body(vec![b' '; (16 << 20) + 1])).await.refused(413, "larger than 16 MiB");
}

#[tokio::test]
async fn an_escaped_id_stays_one_segment() {
    let lizard = Lizard::start().await;
    let id = lizard.create(json!({})).await;
    for odd in [&format!("{id}%2Ftimeout"), "%ff%00", "%"] {
        lizard.get(&path(odd)).await.refused(404, "Sandbox not found");
    }
    lizard.get(&path(&id.replace('-', "%2D"))).await.expect(200);
}

#[tokio::test]
async fn a_project_that_the_key_no_longer_reaches_is_404_with_all_in_it() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.projects.push("other".into()));
    let (ours, theirs) = (lizard.create(json!({})).await, lizard.create(json!({ "projectId": "other" })).await);
    assert_eq!(lizard.listed().await, [ours]);
    assert_eq!(lizard.get(SANDBOXES).await.expect(200)[1]["id"], theirs);
    assert_eq!(lizard.get("/api/sandboxes?workspaceId=elsewhere").await.expect(200), json!([]));

    lizard.configure(|settings| settings.projects.clear());
    assert_eq!(lizard.get("/api/projects").await.expect(200), json!([]));
    assert_eq!(lizard.get(SANDBOXES).await.expect(200), json!([]));
    lizard.get("/api/projects/other/sandboxes").await.refused(404, "Project not found");
    lizard.delete(&path(&theirs)).await.refused(404, "Sandbox not found");
    assert_eq!(lizard.post(SANDBOXES, json!({})).await.expect(400)["code"], "PROJECT_REQUIRED");
    assert_eq!(lizard.state().sandboxes.len(), 2);
}
