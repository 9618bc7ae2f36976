//! Hands over the results of a batch's items from its store, where they are once their Sandboxes have been deleted.

use futures::{StreamExt, stream};
use kube::Api;
use lizard_crds::{
    OutputFolder, PinnedReference, SandboxBatch,
    batch::{Checkpoint, HandedItem, Indexes, ItemResult},
    handover::Content,
};
use lizard_daemon::cluster;

use super::output::{Reader, Withheld};
use crate::{
    object::Object,
    store::{Bucket, StoreError},
};

const READS_AT_ONCE: usize = 16;
/// Sealed, this fits into a session's status.
const LARGEST_ANSWER: usize = 900 << 10;

impl Reader<'_> {
    /// JSON with the first of the items in `wanted`, as many as fit.
    pub(super) async fn items(&self, reference: &PinnedReference, wanted: &str) -> Result<Vec<u8>, Withheld> {
        let Ok(wanted) = Indexes::try_from(wanted.to_owned()) else {
            return Err(Withheld::Because("batchItems is no list of indexes: write one such as 0-4,7".to_owned()));
        };
        let batches = Api::<Object<SandboxBatch>>::namespaced(self.kube.clone(), self.namespace);
        let batch =
            cluster::request(batches.get_opt(&reference.name)).await?.filter(|batch| batch.uid() == reference.uid);
        let checkpoint = batch.and_then(|batch| Checkpoint::parse(&batch.status.checkpoint?));
        let Some(Checkpoint { store: Some(store), run, .. }) = checkpoint else {
            return Err(Withheld::Because(format!("there is no SandboxBatch {} with a store", reference.name)));
        };
        let bucket = self.stores.open(self.namespace, &store).await?;

        let read =
            |index| self.item(&bucket, OutputFolder::of_item(self.namespace, &reference.name, &run, index), index);
        let mut items = stream::iter(wanted.iter().take(HandedItem::MOST_AT_ONCE)).map(read).buffered(READS_AT_ONCE);
        let (mut texts, mut size) = (Vec::new(), 0);
        while let Some(item) = items.next().await {
            let text = serde_json::json!(item?).to_string();
            size += text.len() + 1;
            if size > LARGEST_ANSWER {
                break;
            }
            texts.push(text);
        }
        Ok(format!("[{}]", texts.join(",")).into_bytes())
    }

    /// Whoever has the store's keys can write the record, so it is trusted with neither its size nor its URLs.
    async fn item(&self, bucket: &Bucket, folder: OutputFolder, index: u32) -> Result<HandedItem, StoreError> {
        let stored = bucket.head_of(&folder.key(&bucket.store, ItemResult::FILE), ItemResult::LARGEST).await?;
        let result = stored.and_then(|bytes| serde_json::from_slice::<ItemResult>(&bytes).ok());
        let mut links = Vec::new();
        for saved in result.iter().flat_map(|result| &result.files).take(lizard_crds::Output::MOST + 1) {
            if let Content::Link(link) = bucket.hand_over(self.namespace, saved).await?.content {
                links.push(link);
            }
        }
        Ok(HandedItem { index, result, links })
    }
}
