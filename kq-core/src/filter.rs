//! Which records a consumer without a group hands out, by their keys, headers and values.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use crate::Header;

/// A record is selected if it passes every test that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Its key is one of these, unless there are none.
    pub keys: BTreeSet<Vec<u8>>,
    /// It has each of these headers.
    pub headers: Vec<WantedHeader>,
    /// Its value is not null, and matches this.
    pub pattern: Option<Arc<dyn ValuePattern>>,
}

/// A header that a selected record must have.
#[derive(Clone, Debug)]
pub struct WantedHeader {
    /// Its name, exactly.
    pub name: Vec<u8>,
    /// `None` stands for any value, null included.
    pub value: Option<Vec<u8>>,
}

/// A test of a value's bytes. The tools provide it, so that the library needs no regex engine.
pub trait ValuePattern: Debug + Send + Sync {
    /// Whether the value passes.
    fn is_match(&self, value: &[u8]) -> bool;

    /// In several values that lie one after another, a position such that no value wholly before it
    /// matches, or `None` if none of the values does. `Some(0)` is always right, but saves no work.
    fn first_candidate(&self, values: &[u8]) -> Option<usize>;
}

impl Filter {
    /// Whether it selects every record.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.headers.is_empty() && self.pattern.is_none()
    }

    #[inline]
    pub(crate) fn selects_key(&self, key: Option<&[u8]>) -> bool {
        match self.keys.first() {
            None => true,
            // Testing for equality is quicker than a search, and one key is the usual case.
            Some(only) if self.keys.len() == 1 => key == Some(only),
            Some(_) => key.is_some_and(|key| self.keys.contains(key)),
        }
    }

    #[inline]
    pub(crate) fn selects_value(&self, value: Option<&[u8]>) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| value.is_some_and(|it| pattern.is_match(it)))
    }

    #[inline]
    pub(crate) fn selects_headers<'a>(
        &self,
        headers: impl Iterator<Item = Header<'a>> + Clone,
    ) -> bool {
        self.headers.iter().all(|wanted| headers.clone().any(|header| wanted.is(header)))
    }
}

impl WantedHeader {
    fn is(&self, (name, value): Header<'_>) -> bool {
        name == self.name && (self.value.is_none() || value == self.value.as_deref())
    }
}
