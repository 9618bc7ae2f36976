//! The batches of the chaos run, with nothing else beside them.

use lizard_tests::chaos::batch;

use crate::support::*;

#[tokio::test]
async fn every_item_has_one_result_through_kills_failing_replies_and_lost_sandboxes() -> Result<()> {
    let f = Fixture::without_operator().await?;
    // The promises need a window that covers the writes before a create, also on a busy machine.
    let mut operator = f.operator().flag("--create-window", "12s").start().await?;
    batch::begin(&f, 8).await?;
    for (seed, fault) in [Fault::status(500), Fault::lost_reply()].into_iter().enumerate() {
        f.lizard.inject(fault.with_chance(0.1, seed as u64)).await?;
    }
    let kills = async {
        for _ in 0..5 {
            f.more_calls(Operation::CreateSandbox, 2).await?;
            operator.restart().await?;
        }
        std::future::pending().await
    };
    let faults = tokio::select! {
        faults = batch::see_through(&f, &f.lizard, 1) => faults?,
        failed = kills => return failed,
    };
    assert!(faults.is_empty(), "{faults:#?}");
    f.lizard.ensure_empty().await
}
