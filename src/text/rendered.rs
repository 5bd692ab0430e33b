//! A dictionary's entries as text, made once for all the batches that share it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::render::Style;
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::values::ByteArrays;
use crate::error::Result;
use crate::value::column::Memo;
use crate::value::text::scalar::write_prefix;

/// Text of up to 15 bytes, with its length in the last.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(super) struct Short([u8; 16]);

impl Short {
    fn new(text: &[u8]) -> Option<Short> {
        let mut bytes = [text.len() as u8; 16];
        bytes[..15].get_mut(..text.len())?.copy_from_slice(text);
        Some(Short(bytes))
    }

    fn text(&self) -> &[u8] {
        &self.0[..self.0[15].into()]
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        write_prefix(out, &self.0, self.0[15].into());
    }

    /// Copies out the entry of each key. Here many cache misses overlap; row by row, each would stall.
    pub fn gather(entries: &[Short], keys: &[u32], budget: &Budget) -> Result<Buffer<Short>> {
        Buffer::collect(budget, keys.iter().map(|&key| entries.get(key as usize).copied().unwrap_or_default()))
    }
}

/// Appends the text of one entry, and charges what that takes.
type WriteEntry<'a> = &'a dyn Fn(&mut Vec<u8>, usize, &mut Charge) -> Result<()>;

#[derive(Debug)]
pub(super) enum Texts {
    Short(Buffer<Short>),
    /// With padding after the last, so that each can be copied at a fixed width.
    Long(ByteArrays),
}

impl Texts {
    /// Writes each entry once. They are kept in the short form until one does not fit it.
    pub fn new(entries: usize, write: WriteEntry, budget: &Budget) -> Result<Texts> {
        let mut texts = Texts::Short(Buffer::with_capacity(budget, entries)?);
        let mut text = Vec::new();
        let mut charge = Charge::new(budget);
        for key in 0..entries {
            text.clear();
            write(&mut text, key, &mut charge)?;
            texts.push(&text, budget)?;
        }
        if let Texts::Long(long) = &mut texts {
            long.push(&[0; 32])?;
        }
        Ok(texts)
    }

    fn push(&mut self, text: &[u8], budget: &Budget) -> Result<()> {
        let short = match self {
            Texts::Long(long) => return long.push(text),
            Texts::Short(short) => short,
        };
        if let Some(entry) = Short::new(text) {
            return short.push(entry);
        }
        let mut long = ByteArrays::new(budget);
        for entry in short.iter() {
            long.push(entry.text())?;
        }
        long.push(text)?;
        *self = Texts::Long(long);
        Ok(())
    }
}

/// What the printer keeps with a dictionary: how many rows have used it, and its texts in one style.
#[derive(Debug, Default)]
pub(super) struct Rendered {
    rows: AtomicUsize,
    is_begun: AtomicBool,
    texts: OnceLock<(Style, Option<Texts>)>,
}

impl Memo for Rendered {}

impl Rendered {
    /// Returns the texts, once enough rows have used the entries for rendering each one once to be the cheaper way.
    pub(super) fn get(
        &self,
        rows: usize,
        entries: usize,
        style: Style,
        make: &dyn Fn() -> Option<Texts>,
    ) -> Option<&Texts> {
        if self.rows.fetch_add(rows, Relaxed).saturating_add(rows) < 2 * entries {
            return None;
        }
        // Other threads go on without the texts meanwhile, since this one may have to wait for memory.
        if !self.is_begun.swap(true, Relaxed) {
            let _ = self.texts.set((style, make()));
        }
        let (made_for, texts) = self.texts.get()?;
        if *made_for != style {
            return None;
        }
        texts.as_ref()
    }
}
