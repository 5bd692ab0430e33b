//! Brings together all that is said about each file.

use std::sync::Arc;

use crate::base::budget::{Budget, Buffer};
use crate::delta::action::{Add, Packed};
use crate::delta::key_set::Key;
use crate::delta::log::replay::file_key;
use crate::error::Result;
use crate::query::sort::Sorter;
use crate::storage::table_store::TableStore;
use crate::value::packed::{pack_bytes, unpack_bytes};

/// Each range of keys takes about this much of the memory limit to be worth its own writes to disk.
const MEMORY_PER_RANGE: u64 = 1 << 20;

/// Adds, each with a note of the caller's, grouped by the file that they name whatever its deletion vector.
pub(crate) struct ByFile {
    root: Arc<TableStore>,
    sorter: Sorter,
    record: Buffer<u8>,
}

/// Two numbers that mean what the caller likes.
pub(crate) type Note = (i32, i64);

/// Takes the next add of a file, or `None` after its last.
type Visit<'v> = &'v mut dyn FnMut(Option<(Note, Add<'_>)>) -> Result<()>;

impl ByFile {
    pub fn new(root: &Arc<TableStore>, budget: &Budget) -> Result<Self> {
        // Keys are spread evenly, so their first byte divides them well.
        let ranges = (budget.limits().memory / MEMORY_PER_RANGE).clamp(1, 256);
        let cuts = (1..ranges).map(|range| Box::from([(256 * range / ranges) as u8])).collect();
        Ok(ByFile { root: root.clone(), sorter: Sorter::new(cuts, budget)?, record: Buffer::new(budget) })
    }

    pub fn push(&mut self, note: Note, add: &Add<'_>) -> Result<()> {
        self.record.budget().check_cancelled()?;
        let key = Key::of(&file_key(&self.root, &add.path, None)).to_bytes();
        self.record.clear();
        pack_bytes(&mut self.record, &key)?;
        note.0.pack(&mut self.record)?;
        note.1.pack(&mut self.record)?;
        add.pack(&mut self.record)?;
        self.sorter.push(&key, &self.record)
    }

    /// Visits each file's adds in the order of their arrival, and then `None`. The files come in no fixed order.
    pub fn finish(self, visit: Visit) -> Result<()> {
        let mut current = Vec::new();
        self.sorter.finish(&mut |mut record| {
            self.record.budget().check_cancelled()?;
            let key = unpack_bytes(&mut record)?;
            if key != current {
                if !current.is_empty() {
                    visit(None)?;
                }
                key.clone_into(&mut current);
            }
            let note = (Packed::unpack(&mut record)?, Packed::unpack(&mut record)?);
            visit(Some((note, Add::unpack(&mut record)?)))
        })?;
        if current.is_empty() { Ok(()) } else { visit(None) }
    }
}
