//! Finding a topic's limit on a batch by trial, for a user who may not read its settings.
//!
//! A broker stores nothing in a partition after a batch that it has refused. So once every outcome is
//! known, a new client can send the refused records again in smaller batches, with no gap and no repeat.

use std::time::{Duration, Instant};

use rdkafka::ClientConfig;

use super::{Refusal, Sender, connect, is_echo};
use crate::kafka::native::{Code, PROBE_AFTER};
use crate::kafka::producer::gate::Gates;
use crate::kafka::producer::window::Delivery;
use crate::spill::decode_record;
use crate::{NewRecord, Result};

/// How to go on with smaller batches, if the topic's unknown limit turns out to be lower than their size.
pub struct Fallback {
    pub config: ClientConfig,
    pub batch_size: u64,
}

impl Sender {
    /// Stops sending, and fails with the refusal, unless smaller batches may get past it.
    pub(super) fn recover(&mut self, refusal: Refusal) -> Result<()> {
        self.purge();
        let (cause, partition) = match self.fallback {
            Some(_) => self.await_outcomes(refusal)?,
            None => refusal,
        };
        if matches!(cause.code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
            && let Some(fallback) = self.fallback.as_mut().filter(|it| it.batch_size > 1)
            && let Some(refused) = self.window.refused()
        {
            // A batch always takes one record, so at a size of 1 only the record itself can be too large.
            fallback.batch_size =
                if fallback.batch_size > 4096 { fallback.batch_size / 4 } else { 1 };
            fallback.config.set("batch.size", fallback.batch_size.to_string());
            self.outbox = connect(&self.cluster, &fallback.config, &self.topic)?;
            self.gates = Gates::new();
            self.to_resend = refused;
            return Ok(());
        }
        Err(self.error(&cause).in_partition(&self.topic, partition))
    }

    /// Waits until no record is under way, and returns the refusal that has caused the others.
    fn await_outcomes(&mut self, mut first: Refusal) -> Result<Refusal> {
        let mut last_delivery = Instant::now();
        while self.under_way > 0 {
            let time = last_delivery.elapsed().clamp(Duration::from_millis(20), PROBE_AFTER);
            match self.next_delivery(time) {
                Some(Err(refusal)) if is_echo(&first.0) => first = refusal,
                Some(_) => last_delivery = Instant::now(),
                None => {
                    // A request that was on its way has its records put back in the queue when it fails.
                    self.purge();
                    if last_delivery.elapsed() >= PROBE_AFTER {
                        self.check_not_stalled(last_delivery)?;
                    }
                }
            }
        }
        Ok(first)
    }

    /// Queues as many of the records that are to be sent again as can be queued now.
    pub(super) fn resend(&mut self) -> Result<()> {
        while let Some(&number) = self.to_resend.front() {
            let (copy, mut headers) = (self.window.copy(number).to_vec(), Vec::new());
            let Ok(record @ NewRecord { partition: Some(partition), .. }) =
                decode_record(&copy, &mut headers)
            else {
                unreachable!("a sender with a fallback keeps each record with its partition");
            };
            match self.queue(&record, partition, number) {
                Ok(true) => self.window.set(number, Delivery::Unknown),
                Err(cause) if self.under_way == 0 => {
                    return Err(self.error(&cause).in_partition(&self.topic, partition));
                }
                Ok(false) | Err(_) => break,
            }
            self.to_resend.pop_front();
        }
        Ok(())
    }
}
