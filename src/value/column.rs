//! The value tree for a run of rows, stored node by node.
//!
//! Every node is a list of keys into a set of dense entries. That one indirection expresses nulls, dictionaries,
//! constants and filtered rows, so none of them copies a value.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::builder::ColumnBuilder;
use super::owned::Value;
use super::types::DataType;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;

/// The key of a null.
pub(crate) const NULL: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub keys: Keys,
    pub entries: Arc<Entries>,
}

/// Which entry each row has.
#[derive(Clone, Debug)]
pub(crate) enum Keys {
    /// Row `i` has entry `i`, for this many rows.
    Identity(usize),
    Repeated {
        key: u32,
        len: usize,
    },
    Listed(Arc<Buffer<u32>>),
}

#[derive(Debug)]
pub(crate) enum Entries {
    /// No row has an entry. This stands for a column of any type whose keys are all null.
    Absent,
    Leaf(Leaf),
    /// One column for each field, with a row for each entry. A variant is a struct of its metadata and its value.
    Struct(Vec<Column>),
    /// Entry `i` has the items `offsets[i]..offsets[i + 1]`.
    List {
        offsets: Buffer<u32>,
        items: Column,
    },
    Map {
        offsets: Buffer<u32>,
        keys: Column,
        values: Column,
    },
}

/// Scalars in the form that their type prescribes.
///
/// `Int32`: byte, short, integer, date. `Int64`: long, times, decimals of up to 18 digits. `Int128`: wider decimals.
/// `Text`: string. `Bytes`: binary.
#[derive(Debug)]
pub(crate) struct Leaf {
    pub values: Values,
    /// A dictionary outlives one batch, so work on its entries is worth keeping.
    pub is_dictionary: bool,
    memo: OnceLock<Box<dyn Memo>>,
}

/// What a user of a leaf has worked out from its entries and keeps with them. The bounds are those that a batch has.
pub(crate) trait Memo: Any + Debug + Send + Sync + UnwindSafe + RefUnwindSafe {}

impl Leaf {
    /// Returns the leaf's memo, which starts as the default. There is room for one, so any second type gets `None`.
    pub fn memo<T: Memo + Default>(&self) -> Option<&T> {
        let memo: &dyn Any = &**self.memo.get_or_init(|| Box::new(T::default()));
        memo.downcast_ref()
    }
}

impl Entries {
    pub fn leaf(values: Values, is_dictionary: bool) -> Arc<Entries> {
        Arc::new(Entries::Leaf(Leaf { values, is_dictionary, memo: OnceLock::new() }))
    }

    /// A list if `parts` is its items, a map if it is its keys and values.
    pub fn repeated(offsets: Buffer<u32>, parts: Vec<Column>) -> Entries {
        let mut parts = parts.into_iter();
        match (parts.next(), parts.next()) {
            (Some(keys), Some(values)) => Entries::Map { offsets, keys, values },
            (Some(items), None) => Entries::List { offsets, items },
            _ => Entries::Absent,
        }
    }
}

impl Keys {
    pub fn listed(keys: Buffer<u32>) -> Self {
        Keys::Listed(Arc::new(keys))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Keys::Identity(len) | Keys::Repeated { len, .. } => *len,
            Keys::Listed(keys) => keys.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> u32 {
        match self {
            Keys::Identity(_) => row as u32,
            Keys::Repeated { key, .. } => *key,
            Keys::Listed(keys) => keys[row],
        }
    }

    /// The keys of the given rows; `NULL` among `rows` gives `NULL`.
    fn select(&self, rows: &Keys, budget: &Budget) -> Result<Keys> {
        let pick = |row: u32| if row == NULL { NULL } else { self.get(row as usize) };
        Ok(match (self, rows) {
            (Keys::Identity(_), _) => rows.clone(),
            (_, Keys::Identity(len)) if *len == self.len() => self.clone(),
            (Keys::Repeated { key: NULL, .. }, _) => Keys::Repeated { key: NULL, len: rows.len() },
            (_, Keys::Repeated { key, len }) => Keys::Repeated { key: pick(*key), len: *len },
            (_, Keys::Identity(len)) => Keys::listed(Buffer::collect(budget, (0..*len as u32).map(pick))?),
            (Keys::Listed(keys), Keys::Listed(rows)) => {
                let keys = &keys[..];
                Keys::listed(Buffer::collect(
                    budget,
                    rows.iter().map(|&row| if row == NULL { NULL } else { keys[row as usize] }),
                )?)
            }
            (_, Keys::Listed(rows)) => Keys::listed(Buffer::collect(budget, rows.iter().map(|&row| pick(row)))?),
        })
    }
}

impl Column {
    pub fn nulls(len: usize) -> Self {
        Column { keys: Keys::Repeated { key: NULL, len }, entries: Arc::new(Entries::Absent) }
    }

    pub fn constant(value: &Value, data_type: &DataType, len: usize, budget: &Budget) -> Result<Self> {
        let mut builder = ColumnBuilder::new(data_type, budget);
        builder.push_value(value)?;
        Ok(builder.finish()?.repeat_first(len))
    }

    /// The first row, `len` times.
    pub fn repeat_first(&self, len: usize) -> Self {
        Column { keys: Keys::Repeated { key: self.keys.get(0), len }, entries: self.entries.clone() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The given rows, in the given order. A `NULL` among them gives a null.
    pub fn select(&self, rows: &Keys, budget: &Budget) -> Result<Column> {
        Ok(Column { keys: self.keys.select(rows, budget)?, entries: self.entries.clone() })
    }

    /// One field of a struct column, with a row for each row of this column: null where the struct is.
    pub fn field(&self, index: usize, budget: &Budget) -> Result<Column> {
        match &*self.entries {
            Entries::Struct(fields) => fields[index].select(&self.keys, budget),
            _ => Ok(Column::nulls(self.len())),
        }
    }

    /// About the bytes that the column keeps alive. A dictionary, which many batches share, counts by its rows.
    pub fn heap_bytes(&self) -> usize {
        let below = match &*self.entries {
            Entries::Absent => 0,
            Entries::Leaf(leaf) if leaf.is_dictionary => {
                leaf.values.heap_bytes() / leaf.values.len().max(1) * self.len()
            }
            Entries::Leaf(leaf) => leaf.values.heap_bytes(),
            Entries::Struct(fields) => fields.iter().map(Column::heap_bytes).sum(),
            Entries::List { offsets, items } => 4 * offsets.len() + items.heap_bytes(),
            Entries::Map { offsets, keys, values } => 4 * offsets.len() + keys.heap_bytes() + values.heap_bytes(),
        };
        size_of::<Entries>() + self.len() + below
    }

    /// Stops counting all that the column keeps alive against its budget.
    pub fn waive(&self) {
        if let Keys::Listed(keys) = &self.keys {
            keys.waive();
        }
        match &*self.entries {
            Entries::Absent => {}
            Entries::Leaf(leaf) => leaf.values.waive(),
            Entries::Struct(fields) => fields.iter().for_each(Column::waive),
            Entries::List { offsets, items } => {
                offsets.waive();
                items.waive();
            }
            Entries::Map { offsets, keys, values } => {
                offsets.waive();
                keys.waive();
                values.waive();
            }
        }
    }

    /// The scalars of a leaf column.
    #[inline]
    pub fn values(&self) -> Option<&Values> {
        if let Entries::Leaf(leaf) = &*self.entries { Some(&leaf.values) } else { None }
    }
}

/// The items of one entry of a list or map.
#[inline(always)]
pub(crate) fn item_range(offsets: &[u32], key: usize) -> Range<usize> {
    offsets[key] as usize..offsets[key + 1] as usize
}
