//! Gives real passes to the objects of one kind: one at a time to each, when it is woken or its timer is due.

use std::{collections::BTreeMap, pin::pin, rc::Rc, sync::Arc};

use futures::future::select;
use jiff::Timestamp;
use kube::runtime::watcher::Event;
use lizard_controllers::object::Object;
use lizard_runtime::{Actor, Admission, Checkout, ControlledKind, Controller, Environment, Key, Pass};
use tokio::sync::{Notify, mpsc::UnboundedReceiver};

use super::turn::{Shared, Turn};
use crate::{api_server::Watch, promises::Audited};

/// Fills the cache, and starts the watch and the queue.
pub fn start<C, K>(shared: Shared<C>, woken: UnboundedReceiver<Key>)
where
    C: Controller<Object = Object<K>>,
    K: Audited,
    for<'a> Turn<'a, C>: Actor<C>,
{
    let shared = Rc::new(shared);
    let Shared { sim, process, informer, .. } = &*shared;
    let listed = K::table(&mut sim.world().cluster).clone();
    for object in listed.into_values() {
        informer.take_in(Event::InitApply(Rc::unwrap_or_clone(object)));
    }
    informer.take_in(Event::InitDone);

    let (watch, watcher) = (Watch::open(K::watchers(&mut sim.world().watches)), shared.clone());
    sim.spawn_in(process, watch.deliver(sim.clone(), move |event| watcher.informer.take_in(event)));
    sim.spawn_in(process, serve(shared.clone(), woken));
}

/// Each name gets a task of its own. Wakes that come during a pass fold into one more.
async fn serve<C, K>(shared: Rc<Shared<C>>, mut woken: UnboundedReceiver<Key>)
where
    C: Controller<Object = Object<K>>,
    K: Audited,
    for<'a> Turn<'a, C>: Actor<C>,
{
    let mut wakers = BTreeMap::<Key, Rc<Notify>>::new();
    while let Some(key) = woken.recv().await {
        if let Some(waker) = wakers.get(&key) {
            waker.notify_one();
            continue;
        }
        let waker = wakers.entry(key.clone()).or_default().clone();
        let (own, key) = (shared.clone(), Arc::new(key));
        shared.sim.spawn_in(&shared.process, async move {
            loop {
                let wake_at = pass(&own, &key).await.unwrap_or(Timestamp::MAX);
                select(pin!(waker.notified()), own.sim.clock().sleep_until(wake_at)).await;
            }
        });
    }
}

/// Says when the next is due.
async fn pass<C, K>(shared: &Shared<C>, key: &Arc<Key>) -> Option<Timestamp>
where
    C: Controller<Object = Object<K>>,
    K: Audited,
    for<'a> Turn<'a, C>: Actor<C>,
{
    let Shared { sim, informer, .. } = shared;
    let ControlledKind { controller, admission, .. } = &*informer.kind;
    admission.prepare(&*informer.newest(key)?).await;
    // A real pass takes time, so not even one that wakes itself can stop the clock.
    sim.sleep_up_to(2).await;

    let Checkout { object, freshness, mut memory } = informer.check_out(key)?;
    let turn = Turn { shared, key: key.clone(), began: sim.now(), seen_result: Default::default() };
    let env = Environment {
        controller,
        actor: &turn,
        admission: &**admission,
        store: &turn,
        scheduler: &turn,
        clock: sim.clock(),
    };
    let outcome = Pass::new(env, object.clone(), freshness, &mut memory).run().await;
    if informer.check_in(&object, memory) { outcome.wake_at } else { None }
}
