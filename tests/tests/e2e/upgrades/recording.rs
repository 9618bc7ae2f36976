//! Brings back what tests/data/released/record.py saw: the calls to Lizard, which also start the work in each guest, and
//! the objects. Only what Lizard and Kubernetes choose anew is changed: ids, tokens, UIDs, and the time.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lizard_tests::poll::Probe;
use serde::Deserialize;

use super::*;

const KINDS: [Kind; 8] = [ACCOUNT, POLICY, VOLUME, SANDBOX, EXPOSED_PORT, SNAPSHOT, SECRET, CONFIG_MAP];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    recorded_at: Timestamp,
    url: String,
    calls: Vec<Call>,
    objects: Vec<Value>,
}

#[derive(Deserialize)]
struct Call {
    method: String,
    path: String,
    body: Value,
    answer: Value,
}

/// Each recorded text, and what stands for it in this run.
#[derive(Default)]
struct Substitutions(Vec<(String, String)>);

impl Substitutions {
    fn learn(&mut self, recorded: &Value, present: &Value) {
        if let (Some(recorded), Some(present)) = (recorded.as_str(), present.as_str()) {
            // The latest first, since a port's hostname contains its sandbox's id.
            self.0.insert(0, (recorded.to_owned(), present.to_owned()));
        }
    }

    fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (recorded, present)| text.replace(recorded, present))
    }
}

/// Moves each time in some JSON, also in JSON that is inside a string, as an intent and a ledger are.
fn shift_times(json: &str, by: SignedDuration) -> String {
    let shift = |piece: &str| {
        let text = piece.trim_end_matches('\\');
        text.parse::<Timestamp>()
            .map_or_else(|_| piece.to_owned(), |time| piece.replace(text, &(time + by).to_string()))
    };
    json.split('"').map(shift).collect::<Vec<_>>().join("\"")
}

/// Gives each object's kind, and the object as it has been stored again.
pub async fn replay(f: &Fixture) -> Result<Vec<(Kind, Object)>> {
    let recording: Recording = serde_json::from_slice(&std::fs::read(repository("tests/data/released/state.json"))?)?;
    let mut substitutions = Substitutions::default();
    substitutions.learn(&json!(recording.url), &json!(f.lizard.url));
    let age = SignedDuration::from_secs(Timestamp::now().as_second() - recording.recorded_at.as_second());
    for call in &recording.calls {
        let answer = send(f, call, &substitutions).await?;
        for field in ["id", "accessToken", "hostname"] {
            substitutions.learn(&call.answer[field], &answer[field]);
        }
    }

    // First the bare objects, since intents and owner references hold their UIDs.
    let mut created = Vec::new();
    for recorded in &recording.objects {
        let kind = KINDS.into_iter().find(|kind| recorded["kind"] == kind.name).context("an unknown kind")?;
        let namespace = f.other_namespace(recorded["metadata"]["namespace"].as_str().unwrap_or(&f.name)).await?;
        let mut bare: Value = serde_json::from_str(&substitutions.apply(&recorded.to_string()))?;
        bare["metadata"] = json!({});
        let name = recorded["metadata"]["name"].as_str().context("no name")?;
        let object = namespace.apply_object(kind, name, bare).await?;
        substitutions.learn(&recorded["metadata"]["uid"], &object["metadata"]["uid"]);
        created.push((kind, namespace, name, recorded));
    }

    let mut stored = Vec::new();
    for (kind, namespace, name, recorded) in created {
        // Each is at its first generation again.
        let text = recorded.to_string().replace(r#""observedGeneration":2"#, r#""observedGeneration":1"#);
        let mut object: Value = serde_json::from_str(&shift_times(&substitutions.apply(&text), age))?;
        if kind == SECRET {
            for value in object["data"].as_object_mut().into_iter().flat_map(|data| data.values_mut()) {
                let text = String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default())?)?;
                *value = BASE64_STANDARD.encode(substitutions.apply(&text)).into();
            }
        }
        object["metadata"]["generation"] = Value::Null;
        namespace.patch(kind, name, object.clone()).await?;
        // Without a status, a policy's spend can come only from the ledger, and a binding only from an intent and tags.
        if kind.is_ours() && kind != POLICY && name != "restored" {
            let status = kube::api::Patch::Merge(json!({"status": object["status"]}));
            namespace.api(kind).patch_status(name, &Default::default(), &status).await?;
        }
        stored.push((kind, Object(object)));
    }
    Ok(stored)
}

/// Repeats a call until it works, and until a guest has come as far as it had.
async fn send(f: &Fixture, call: &Call, substitutions: &Substitutions) -> Result<Value> {
    let (path, body) = (substitutions.apply(&call.path), substitutions.apply(&call.body.to_string()));
    let is_past_setup = |answer: &Value| {
        let said = answer["stdout"].as_str().unwrap_or_default();
        ["lizard-operator ready", "lizard-operator exited"].iter().any(|state| said.starts_with(state))
    };
    f.poll(&format!("{} {path} to be answered as it was", call.method), async || {
        let mut request = f.lizard.request(call.method.parse()?, &path);
        if !call.body.is_null() {
            request = request.header("content-type", "application/json").body(body.clone());
        }
        let response = request.send().await?;
        let (worked, answer) = (response.status().is_success(), response.json::<Value>().await?);
        Ok(Probe::when(answer, |answer| worked && (is_past_setup(answer) || !is_past_setup(&call.answer))))
    })
    .await
}
