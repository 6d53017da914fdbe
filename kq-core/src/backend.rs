//! The seam between the API and the two kinds of store. Both have methods of the same names.

#[derive(Clone)]
pub enum Backend<L, K> {
    Local(L),
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    Kafka(K),
}

/// Evaluates the same expression for whichever back end it is.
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

/// Like [`on`], for an expression that makes a part of that back end.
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
    Cluster, consumer::Session as KafkaSession, producer::Writer as KafkaWriter,
};

/// In a build without Kafka, these have no values.
#[cfg(not(feature = "kafka"))]
pub use std::convert::{
    Infallible as Cluster, Infallible as KafkaSession, Infallible as KafkaWriter,
};
