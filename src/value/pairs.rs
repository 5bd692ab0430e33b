//! A map of texts that its clones share: a field's metadata, or a table's properties.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::footprint::allocated;

type Map = BTreeMap<String, String>;

/// Cloning is cheap. A clone that is changed first gets a copy of its own.
#[derive(Clone, Default)]
pub(crate) struct Pairs(Option<Arc<Map>>);

impl Pairs {
    /// What a map takes before its entries: the standard library's first node has room for eleven.
    pub const BASE_BYTES: usize = 24 * size_of::<String>();

    /// What one entry takes, in nodes that may be half empty.
    pub fn entry_bytes(key: &str, value: &str) -> usize {
        4 * size_of::<String>() + allocated(key.len()) + allocated(value.len())
    }

    pub fn heap_bytes(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        Pairs::BASE_BYTES + self.iter().map(|(key, value)| Pairs::entry_bytes(key, value)).sum::<usize>()
    }
}

impl Deref for Pairs {
    type Target = Map;

    fn deref(&self) -> &Map {
        static EMPTY: Map = Map::new();
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for Pairs {
    fn deref_mut(&mut self) -> &mut Map {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl PartialEq for Pairs {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<Map>(&**self, &**other) || **self == **other
    }
}

impl Eq for Pairs {}

impl fmt::Debug for Pairs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Map::fmt(self, out)
    }
}
