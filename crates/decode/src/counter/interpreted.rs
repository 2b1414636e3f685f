//! Files a sample under the thread whose stack it takes, so that no thread shows a function that
//! it did not run.

use profile::{Context, LabelsId};

use super::attribution::{Attribution, Attributor};
use crate::batch::Batch;
use crate::interpreted::{Reads, ThreadRead};
use crate::labels::Circumstances;
use crate::sample::{Role, Sample};

impl Attributor {
    /// The context and the labels of `sample`, whose own thread has this `attribution`. A read of
    /// another thread that cannot be filed under that thread is taken out of `reads`.
    #[inline]
    pub(super) fn filing(
        &mut self,
        sample: &Sample<'_>,
        attribution: &Attribution,
        reads: &mut Reads,
        batch: &mut Batch,
    ) -> (Context, LabelsId) {
        let own = (attribution.context, attribution.labels);
        let Some(read) = reads.of_other_thread(sample) else {
            return own;
        };
        match self.filing_of(read, sample, attribution, batch) {
            // A clock's time stays with its thread, so the profile must not tell the two apart.
            Some(other) if other == own || matches!(sample.role, Role::Count(_)) => other,
            _ => {
                reads.end(sample.time, sample.tid);
                own
            }
        }
    }

    /// `None` if the read's thread has been forgotten.
    fn filing_of(
        &mut self,
        read: &ThreadRead,
        sample: &Sample<'_>,
        attribution: &Attribution,
        batch: &mut Batch,
    ) -> Option<(Context, LabelsId)> {
        if read.labels.get().is_none() {
            self.labeler.name_of(read.thread)?;
            let labels = self.labeler.labels(Circumstances::of_thread(read.thread))?;
            read.labels.get_or_init(|| labels);
        }
        let profile = &mut batch.counts(attribution.event).profile;
        let context = self.context(attribution.context.app, read.thread, sample.cpu);
        Some((context, profile.add_labels(read.labels.get()?)))
    }
}
