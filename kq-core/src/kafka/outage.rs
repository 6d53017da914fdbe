//! Telling the errors that an outage causes from those that waiting cannot cure.

use std::error::Error as _;

use super::native::{ClientError, Code};
use crate::Error;

/// Whether the same work may succeed with new clients, once the cluster is back.
pub fn is_outage(error: &Error) -> bool {
    use Code::*;
    let Some(cause) = error.source().and_then(|it| it.downcast_ref::<ClientError>()) else {
        return false;
    };
    // `Fail` is a probe's code when no broker answers.
    let is_unserved = matches!(
        cause.code,
        Fail | MessageTimedOut
            | NotEnoughReplicas
            | NotEnoughReplicasAfterAppend
            | KafkaStorageError
            | ConcurrentTransactions
    );
    // Transactions and memberships time out during an outage.
    let has_lost_its_transaction = matches!(
        cause.code,
        Fenced
            | ProducerFenced
            | InvalidProducerEpoch
            | InvalidProducerIdMapping
            | InvalidTransactionalState
            | UnknownProducerId
            | OutOfOrderSequenceNumber
            | State
            | PurgeQueue
            | PurgeInflight
    );
    let has_lost_its_group = matches!(
        cause.code,
        UnknownMemberId | IllegalGeneration | AssignmentLost | FencedMemberEpoch | StaleMemberEpoch
    );
    cause.is_transient() || is_unserved || has_lost_its_transaction || has_lost_its_group
}
