//! Pairs the state of each file before a change with its state after it.

use std::sync::Arc;

use super::ByFile;
use crate::base::budget::{Budget, Buffer};
use crate::delta::action::{Add, Packed, Part};
use crate::delta::key_set::{Key, KeySet};
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::replay::file_key;
use crate::delta::snapshot::{AddMapper, Snapshot};
use crate::error::Result;
use crate::query::sort::Sorter;
use crate::storage::table_store::TableStore;

/// The most keys that are sampled to divide the final sort.
const MOST_CUTS: usize = 1024;

/// What an add that was pushed stands for.
const BEFORE: i32 = 0;
const AFTER: i32 = 1;
const CORRECTED_BEFORE: i32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Before,
    After,
}

/// One physical file, before and after.
#[derive(Default)]
pub(crate) struct FileChange<'a> {
    pub before: Option<Add<'a>>,
    pub after: Option<Add<'a>>,
}

impl<'a> Packed<'a> for FileChange<'a> {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        self.before.pack(out)?;
        self.after.pack(out)
    }

    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        Ok(FileChange { before: Packed::unpack(bytes)?, after: Packed::unpack(bytes)? })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// As the files were met.
    Met,
    Reversed,
    /// By the time that each was written, and then reversed: a replay meets the newest first.
    OldestFirst,
}

impl Order {
    /// The key to sort a file by, given how many were met before it.
    pub fn key(self, add: &Add<'_>, arrival: u64) -> [u8; 16] {
        let (time, arrival) = match self {
            Order::Met => (0, arrival),
            Order::Reversed => (0, !arrival),
            Order::OldestFirst => (add.modification_time.abs_diff(i64::MIN), !arrival),
        };
        (u128::from(time) << 64 | u128::from(arrival)).to_be_bytes()
    }
}

/// How [`FilePairs::push_differing`] reads two versions.
pub(crate) struct Comparison<'a> {
    /// How much is needed of the files that differ.
    pub detail: Detail<'a>,
    /// Drops from an add what is not needed, on any thread.
    pub trim: &'a (dyn Fn(Side, &mut Add<'_>) + Sync),
    /// Sees each file of each version once, whether or not it differs.
    pub observe: &'a mut dyn FnMut(Side, &Add<'_>) -> Result<()>,
    /// Takes the files that the versions share too.
    pub takes_all: bool,
}

pub(crate) struct FilePairs {
    files: ByFile,
    order: Order,
    arrivals: u64,
    /// The key of every `stride`th add.
    cuts: Vec<Box<[u8]>>,
    stride: u64,
    most_cuts: usize,
    budget: Budget,
}

impl FilePairs {
    /// A file has its place in `order` from the first of its states to be pushed.
    pub fn new(root: &Arc<TableStore>, order: Order, budget: &Budget) -> Result<Self> {
        let files = ByFile::new(root, budget)?;
        let most_cuts = (budget.limits().memory >> 18).clamp(2, MOST_CUTS as u64) as usize;
        Ok(FilePairs { files, order, arrivals: 0, cuts: Vec::new(), stride: 16, most_cuts, budget: budget.clone() })
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals == 0
    }

    /// Of two states on one side with the same deletion vector, the later counts.
    pub fn push(&mut self, side: Side, add: &Add<'_>) -> Result<()> {
        self.push_as(if side == Side::Before { BEFORE } else { AFTER }, add)
    }

    /// Replaces the state that a file had before.
    pub fn correct_before(&mut self, add: &Add<'_>) -> Result<()> {
        self.push_as(CORRECTED_BEFORE, add)
    }

    fn push_as(&mut self, role: i32, add: &Add<'_>) -> Result<()> {
        self.arrivals += 1;
        if self.arrivals.is_multiple_of(self.stride) {
            self.cuts.push(self.order.key(add, self.arrivals).into());
        }
        if self.cuts.len() >= self.most_cuts {
            self.cuts = self.cuts.drain(..).skip(1).step_by(2).collect();
            self.stride *= 2;
        }
        self.files.push((role, self.arrivals as i64), add)
    }

    /// Pushes the files that two versions do not share, those of `to` first. With no `from`, that is all of `to`.
    pub fn push_differing(&mut self, from: Option<&Snapshot>, to: &Snapshot, how: Comparison<'_>) -> Result<()> {
        let Comparison { detail, trim, observe, takes_all } = how;
        let budget = self.budget.clone();
        let visit = |snapshot: &Snapshot, side, detail, visit: &mut dyn FnMut(Key, &Add<'_>) -> Result<()>| {
            let map: AddMapper<'_, (), (Key, Add<'static>)> = &|(), mut add| {
                let key = Key::of(&file_key(snapshot.root(), &add.path, add.deletion_vector.as_ref()));
                trim(side, &mut add);
                let heap_bytes = add.heap_bytes();
                Ok(Some(((key, add.into_owned()), heap_bytes)))
            };
            snapshot.visit_adds(detail, &budget, map, &mut |(key, add), _| visit(key, &add))
        };
        // Most files are shared, so only keys are held, and `from` is read again for the rest.
        let mut unmatched = KeySet::new(&budget);
        if let Some(from) = from {
            visit(from, Side::Before, Detail::Files, &mut |key, add| {
                unmatched.insert(key)?;
                observe(Side::Before, add)
            })?;
        }
        visit(to, Side::After, detail, &mut |key, add| {
            if takes_all || !unmatched.remove(key) {
                self.push(Side::After, add)?;
            }
            observe(Side::After, add)
        })?;
        let Some(from) = from.filter(|_| !unmatched.is_empty()) else { return Ok(()) };
        visit(from, Side::Before, detail, &mut |key, add| {
            if unmatched.contains(key) {
                self.push(Side::Before, add)?;
            }
            Ok(())
        })
    }

    /// Visits the files in order.
    pub fn finish(self, visit: &mut dyn FnMut(FileChange<'_>) -> Result<()>) -> Result<()> {
        let mut sorter = Sorter::new(self.cuts, &self.budget)?;
        let mut record = Buffer::new(&self.budget);
        let mut emit = |key: [u8; 16], change: FileChange<'_>| {
            record.clear();
            change.pack(&mut record)?;
            sorter.push(&key, &record)
        };
        let mut first_key = None;
        let mut change = FileChange::default();
        self.files.finish(&mut |said| {
            let Some(((role, arrival), add)) = said else {
                return emit(first_key.take().unwrap_or_default(), std::mem::take(&mut change));
            };
            let key = self.order.key(&add, arrival as u64);
            first_key.get_or_insert(key);
            let state = if role == AFTER { &mut change.after } else { &mut change.before };
            let is_twin = state.as_ref().is_some_and(|own| own.deletion_vector != add.deletion_vector);
            match role {
                // A damaged log can have one file twice, with two vectors. Neither may be overlooked.
                BEFORE if is_twin => emit(key, FileChange { before: Some(add), after: None }),
                AFTER if is_twin => emit(key, FileChange { before: None, after: Some(add) }),
                _ => {
                    *state = Some(add.into_owned());
                    Ok(())
                }
            }
        })?;
        sorter.finish(&mut |mut record| {
            self.budget.check_cancelled()?;
            visit(FileChange::unpack(&mut record)?)
        })
    }
}
