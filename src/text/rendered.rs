//! A dictionary's entries as text, made once for all the batches that share it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::render::Style;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::ByteArrays;
use crate::error::Result;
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

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        write_prefix(out, &self.0, self.0[15].into());
    }

    /// The entry of each key. Here many cache misses overlap; row by row, each would stall.
    pub fn gather(entries: &[Short], keys: &[u32], budget: &Budget) -> Result<Buffer<Short>> {
        Buffer::collect(budget, keys.iter().map(|&key| entries.get(key as usize).copied().unwrap_or_default()))
    }
}

#[derive(Debug)]
pub(super) enum Texts {
    Short(Buffer<Short>),
    /// With padding after the last, so that each can be copied at a fixed width.
    Long(ByteArrays),
}

impl Texts {
    pub fn new(entries: usize, write: &dyn Fn(&mut Vec<u8>, usize), budget: &Budget) -> Result<Texts> {
        let mut short = Buffer::with_capacity(budget, entries)?;
        let mut text = Vec::new();
        for key in 0..entries {
            text.clear();
            write(&mut text, key);
            match Short::new(&text) {
                Some(entry) => short.push(entry)?,
                None => return Texts::long(entries, write, budget),
            }
        }
        Ok(Texts::Short(short))
    }

    fn long(entries: usize, write: &dyn Fn(&mut Vec<u8>, usize), budget: &Budget) -> Result<Texts> {
        let mut texts = ByteArrays::new(budget);
        let mut text = Vec::new();
        for key in 0..entries {
            text.clear();
            write(&mut text, key);
            texts.push(&text)?;
        }
        texts.push(&[0; 32]).map(|()| Texts::Long(texts))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Rendered {
    rows: AtomicUsize,
    texts: OnceLock<(Style, Option<Texts>)>,
}

impl Rendered {
    /// The texts, once enough rows have used the entries for rendering each one once to be the cheaper way.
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
        let (made_for, texts) = self.texts.get_or_init(|| (style, make()));
        texts.as_ref().filter(|_| *made_for == style)
    }
}
