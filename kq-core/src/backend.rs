//! The choice between the two kinds of store. `contract` says what each must provide.
//!
//! It is an enum and not a trait object, so that appending or reading a record can be inlined.

/// A value of the local back end, or its counterpart on Kafka.
#[derive(Clone)]
pub enum Backend<L, K> {
    Local(L),
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    Kafka(K),
}

/// Evaluates the same expression for whichever back end it is.
///
/// The expression should name the trait, as in `TopicAdmin::topics(store)`. Otherwise a back end's own
/// method of the same name would be called in place of the contract's.
macro_rules! on {
    ($backend:expr, $it:ident => $expression:expr) => {
        match $backend {
            $crate::backend::Backend::Local($it) => $expression,
            #[cfg(feature = "kafka")]
            $crate::backend::Backend::Kafka($it) => $expression,
            #[cfg(not(feature = "kafka"))]
            $crate::backend::Backend::Kafka(absent) => match *absent {},
        }
    };
}

/// Like [`on`], but wraps the result in the same variant of [`Backend`].
macro_rules! map {
    ($backend:expr, $it:ident => $expression:expr) => {
        match $backend {
            $crate::backend::Backend::Local($it) => $crate::backend::Backend::Local($expression),
            #[cfg(feature = "kafka")]
            $crate::backend::Backend::Kafka($it) => $crate::backend::Backend::Kafka($expression),
            #[cfg(not(feature = "kafka"))]
            $crate::backend::Backend::Kafka(absent) => match *absent {},
        }
    };
}
pub(crate) use {map, on};

#[cfg(feature = "kafka")]
pub use crate::kafka::{
    Cluster,
    consumer::{FetchedRecords as KafkaRecords, Session as KafkaSession},
    producer::{CountedTransactions as KafkaCountedWriter, Writer as KafkaWriter},
};

// In a build without Kafka these types have no values, so no `Backend::Kafka` can be made.
#[cfg(not(feature = "kafka"))]
pub use std::convert::{
    Infallible as Cluster, Infallible as KafkaCountedWriter, Infallible as KafkaSession,
    Infallible as KafkaWriter,
};
#[cfg(not(feature = "kafka"))]
pub type KafkaRecords<'a> = std::convert::Infallible;
