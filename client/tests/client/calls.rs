//! Each call does at Lizard what it says.

use std::time::Duration;

use lizard_client::{Class, EnvValue, MAX_TIMEOUT, MIN_TIMEOUT, NewSandbox, NewVolume, Sandbox, State};
use lizard_emulator::control::Network;
use secrecy::ExposeSecret;

use crate::support::*;

#[tokio::test]
async fn a_sandbox_is_created_as_asked_then_read_listed_and_deleted() {
    let lizard = Lizard::start().await;
    let client = &lizard.client;
    assert_eq!(client.list_projects().await.unwrap()[0].id, project());
    let new = NewSandbox {
        region: Some("eu-west-lim-a".into()),
        tags: [("team".into(), "søk".into())].into(),
        envs: [("A".into(), EnvValue::Plain("a".into())), ("B".into(), EnvValue::Secret("\"b\"\n".into()))].into(),
        internet_access: Some(false),
        allowed_hosts: vec!["*.example.com".into()],
        ..sandbox()
    };
    let created = client.create_sandbox(&new).await.unwrap();
    assert_eq!((created.started_at, created.tags, created.internet_access), (None, None, Some(false)));

    let real = lizard.service().state().sandboxes.remove(0);
    assert_eq!(real.envs, [("A".into(), "a".into()), ("B".into(), "\"b\"\n".into())].into());
    assert_eq!(real.network, Network::AllowList(new.allowed_hosts.clone()));
    let expected = Sandbox {
        id: real.id.as_str().into(),
        state: State::Running,
        started_at: Some(real.started),
        deadline: Some(real.started + HOUR),
        template: Some(new.template.into()),
        size: Some(new.size.into()),
        region: new.region.map(Into::into),
        price_per_hour: Some(0.0162),
        tags: Some(new.tags),
        internet_access: Some(false),
        allowed_hosts: Some(new.allowed_hosts),
        ..Sandbox::default()
    };
    assert_eq!(client.get_sandbox(&created.id).await.unwrap(), expected);
    assert_eq!(client.list_sandboxes(&project()).await.unwrap(), [Sandbox { tags: None, ..expected }]);

    client.delete_sandbox(&real.id.as_str().into()).await.unwrap();
    assert_eq!(client.delete_sandbox(&real.id.as_str().into()).await.unwrap_err().class, Class::NotFound);
}

#[tokio::test]
async fn a_timeout_is_never_none_and_never_out_of_range() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.deadline_lag = HOUR);
    for (asked, sent) in [(Duration::ZERO, MIN_TIMEOUT), (HOUR, HOUR), (Duration::MAX, MAX_TIMEOUT)] {
        let created = lizard.client.create_sandbox(&NewSandbox { timeout: asked, ..sandbox() }).await.unwrap();
        let started = lizard.service().state().sandbox(&created.id).unwrap().started;
        assert_eq!(created.deadline, Some(started + sent));

        let moved = lizard.client.set_timeout(&lizard.create().await, asked).await.unwrap().deadline.unwrap();
        assert!((started + sent..=jiff::Timestamp::now() + sent).contains(&moved), "{asked:?} gave {moved}");
    }
}

#[tokio::test]
async fn a_port_is_published_with_its_token_kept_apart() {
    let lizard = Lizard::start().await;
    let id = lizard.create().await;
    let exposure = lizard.client.expose_port(&id, 3000).await.unwrap();
    let real = lizard.service().state().sandboxes.remove(0);
    assert_eq!((real.ports, real.token.as_str()), ([3000].into(), exposure.token.expose_secret()));
    assert_eq!(exposure.url, format!("http://{}", exposure.hostname));
    assert_eq!(exposure.url_with_token.expose_secret(), format!("{}/?lizard_token={}", exposure.url, real.token));

    let printed = format!("{exposure:?} {:?} {:?}", lizard.client.get_sandbox(&id).await, lizard.client);
    assert!(!printed.contains(&real.token) && !printed.contains(KEY), "{printed}");

    lizard.client.unexpose_port(&id, 3000).await.unwrap();
    assert!(lizard.service().state().sandboxes[0].ports.is_empty());
}

#[tokio::test]
async fn a_volume_is_created_attached_grown_and_deleted() {
    let lizard = Lizard::start().await;
    let client = &lizard.client;
    let made = client.create_volume(&project(), &volume("data")).await.unwrap();
    assert_eq!((made.name.as_str(), made.size_gb, made.region.as_deref()), ("data", Some(2), Some("us-east-1")));
    assert_eq!(client.create_volume(&project(), &volume("data")).await.unwrap_err().class, Class::Refused);
    let again = NewVolume { size_gb: 9, get_or_create: true, ..volume("data") };
    assert_eq!(client.create_volume(&project(), &again).await.unwrap(), made);
    assert_eq!(client.get_volume(&project(), &made.id).await.unwrap(), made);

    let holder = client.create_sandbox(&NewSandbox { volume_id: Some(made.id.clone()), ..sandbox() }).await.unwrap().id;
    let grown = client.resize_volume(&project(), &made.id, 3).await.unwrap();
    assert_eq!((grown.size_gb, grown.attached_to.as_ref()), (Some(3), Some(&holder)));
    assert_eq!(client.list_volumes(&project()).await.unwrap(), [grown]);
    assert_eq!(client.delete_volume(&project(), &made.id).await.unwrap_err().class, Class::Busy);

    client.delete_sandbox(&holder).await.unwrap();
    client.delete_volume(&project(), &made.id).await.unwrap();
    assert_eq!(client.get_volume(&project(), &made.id).await.unwrap_err().class, Class::NotFound);
}

#[tokio::test]
async fn a_new_key_reaches_every_clone() {
    let lizard = Lizard::start().await;
    let clone = lizard.client.clone();
    lizard.configure(|settings| settings.api_key = "liz_new".into());
    assert_eq!(clone.list_projects().await.unwrap_err().class, Class::Unauthorized);
    assert!(!lizard.client.set_key(KEY.parse().unwrap()));
    assert!(lizard.client.set_key("liz_new".parse().unwrap()));
    clone.list_projects().await.unwrap();
}
