//! Encodes the slots of one leaf into the pages of a column chunk.

use super::dictionary::Dictionary;
use super::extremes::Extremes;
use super::page::{self, Page};
use super::runs::{max_len, write_packed, write_runs};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::{Values, append_short};
use crate::error::{Result, bail};
use crate::format::encoding::{Encoding, bits};
use crate::format::schema::{LeafColumn, Physical};
use crate::format::slots::count_level;

const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 1 << 20;
const UNTRANSLATED: u32 = u32::MAX;

/// The slots of some whole rows.
pub(crate) struct SlotRun<'a> {
    pub rows: usize,
    /// One for each slot.
    pub def: &'a [u8],
    /// Empty when the leaf is in no list.
    pub rep: &'a [u8],
    /// For each slot that holds a value, its position in `values`.
    pub keys: &'a [u32],
    pub values: &'a Values,
    pub origin: Origin,
}

/// Whether the values are a dictionary, whose entries then need to be looked up only once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Rows,
    NewDictionary,
    SameDictionary,
}

pub(super) struct DataPage {
    pub page: Page,
    pub rows: usize,
    pub slots: usize,
    pub extremes: Extremes,
}

/// A finished chunk, ready to be put anywhere in a file.
pub(crate) struct EncodedChunk {
    pub(super) dictionary: Option<Page>,
    pub(super) pages: Vec<DataPage>,
}

pub(crate) struct ChunkWriter {
    leaf: LeafColumn,
    is_text: bool,
    /// A page and a dictionary are closed at about this size.
    page_bytes: usize,
    /// Absent once values are written in place.
    dictionary: Option<Dictionary>,
    /// Our key for each entry of the dictionary that the values come from.
    translation: Buffer<u32>,
    // The open page. It has keys while there is a dictionary, and otherwise plain values, with booleans a byte each.
    rows: usize,
    def: Buffer<u8>,
    rep: Buffer<u8>,
    keys: Buffer<u32>,
    plain: Buffer<u8>,
    done: EncodedChunk,
}

impl ChunkWriter {
    /// `share` is about how much memory the open page and the dictionary may take.
    pub fn new(leaf: LeafColumn, is_text: bool, share: usize, budget: &Budget) -> Result<Self> {
        let page_bytes = (share / 8).clamp(4 << 10, PAGE_BYTES);
        let dictionary =
            if leaf.physical == Physical::Boolean { None } else { Some(Dictionary::new(page_bytes, budget)?) };
        Ok(ChunkWriter {
            leaf,
            is_text,
            page_bytes,
            dictionary,
            translation: Buffer::new(budget),
            rows: 0,
            def: Buffer::new(budget),
            rep: Buffer::new(budget),
            keys: Buffer::new(budget),
            plain: Buffer::new(budget),
            done: EncodedChunk { dictionary: None, pages: Vec::new() },
        })
    }

    /// About the bytes that the chunk would take if it ended here.
    pub fn encoded_len(&self) -> usize {
        let pages = self.done.pages.iter().map(|data| &data.page).chain(&self.done.dictionary);
        let open =
            self.plain.len() + self.keys.len() + self.dictionary.as_ref().map_or(0, |entries| entries.plain().len());
        open + pages.map(|page| page.bytes.len()).sum::<usize>()
    }

    /// Appends a run of slots. Pages end only between runs, so a run should be a small part of one.
    pub fn write(&mut self, run: SlotRun) -> Result<()> {
        self.rows += run.rows;
        self.def.extend_from_slice(run.def)?;
        self.rep.extend_from_slice(run.rep)?;
        if run.origin != Origin::SameDictionary {
            self.translation.clear();
        }
        match &mut self.dictionary {
            Some(dictionary) if run.origin == Origin::Rows => {
                look_up(dictionary, run.values, run.keys, self.leaf.physical, &mut self.keys)?
            }
            Some(_) => self.translate(run.values, run.keys)?,
            None => write_plain(run.values, run.keys, self.leaf.physical, &mut self.plain)?,
        }
        let is_dictionary_full =
            self.dictionary.as_ref().is_some_and(|entries| entries.plain().len() >= self.page_bytes);
        let open_bytes = self.plain.len() + 2 * self.keys.len() + self.def.len() / 2;
        if self.rows >= PAGE_ROWS || open_bytes >= self.page_bytes || is_dictionary_full {
            self.end_page()?;
        }
        if is_dictionary_full {
            self.end_dictionary()?;
        }
        Ok(())
    }

    fn translate(&mut self, values: &Values, keys: &[u32]) -> Result<()> {
        let Some(dictionary) = &mut self.dictionary else { return Ok(()) };
        self.translation.extend_filled(UNTRANSLATED, values.len() - self.translation.len())?;
        let start = self.keys.len();
        let translation = &mut *self.translation;
        self.keys.extend(keys.iter().map(|&key| translation[key as usize]))?;
        let ours = &mut self.keys[start..];
        if !ours.contains(&UNTRANSLATED) {
            return Ok(());
        }
        let budget = self.plain.budget();
        let mut new = Buffer::new(budget);
        let mut found = Buffer::new(budget);
        let new_keys = new.room(keys.len())?;
        new_keys.extend(keys.iter().zip(&*ours).filter(|(_, ours)| **ours == UNTRANSLATED).map(|(key, _)| *key));
        look_up(dictionary, values, &new, self.leaf.physical, &mut found)?;
        new.iter().zip(found.iter()).for_each(|(&key, &found)| translation[key as usize] = found);
        ours.iter_mut().zip(keys).for_each(|(ours, &key)| *ours = translation[key as usize]);
        Ok(())
    }

    pub fn finish(mut self) -> Result<EncodedChunk> {
        if self.rows > 0 {
            self.end_page()?;
        }
        self.end_dictionary()?;
        Ok(self.done)
    }

    fn end_dictionary(&mut self) -> Result<()> {
        if let Some(dictionary) = self.dictionary.take() {
            let mut scratch = Buffer::new(self.plain.budget());
            self.done.dictionary = Some(page::compress(dictionary.plain(), dictionary.len(), None, &mut scratch)?);
            self.translation = Buffer::new(self.plain.budget());
            self.keys = Buffer::new(self.plain.budget());
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let LeafColumn { physical, max_def, max_rep } = self.leaf;
        let budget = self.plain.budget().clone();
        self.gather_entries()?;
        let nulls = (self.def.len() - count_level(&self.def, max_def)) as u64;
        let extremes = Extremes { nulls, ..Extremes::of(&self.plain, physical, self.is_text) };

        let mut body = Buffer::new(&budget);
        for (levels, max) in [(&self.rep, max_rep), (&self.def, max_def)].into_iter().filter(|(_, max)| *max > 0) {
            let start = body.len() + 4;
            let width = bits::width_of(max.into());
            let out = body.room(4 + max_len(levels.len(), width))?;
            out.extend_from_slice(&[0; 4]);
            write_runs(out, levels, width);
            let len = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&len.to_le_bytes());
        }
        match &self.dictionary {
            Some(dictionary) => {
                let width = bits::width_of(dictionary.len().saturating_sub(1) as u32).max(1);
                body.push(width as u8)?;
                write_runs(body.room(max_len(self.keys.len(), width))?, &self.keys, width);
            }
            None if physical == Physical::Boolean => {
                write_packed(body.room(max_len(self.plain.len(), 1))?, &self.plain, 1)
            }
            None => body.extend_from_slice(&self.plain)?,
        }
        let encoding = if self.dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let page = page::compress(&body, self.def.len(), Some(encoding), &mut self.plain)?;
        self.done.pages.push(DataPage { page, rows: std::mem::take(&mut self.rows), slots: self.def.len(), extremes });
        self.def.clear();
        self.rep.clear();
        self.plain.clear();
        self.keys.clear();
        Ok(())
    }

    /// Puts the entries that the page uses in `plain`, for its statistics. If nearly every value of the first page
    /// is new, the dictionary will not pay and is dropped, and `plain` gets every value.
    fn gather_entries(&mut self) -> Result<()> {
        let Some(dictionary) = &self.dictionary else { return Ok(()) };
        let is_useless =
            self.done.pages.is_empty() && !self.keys.is_empty() && dictionary.len() * 100 > self.keys.len() * 97;
        // NaNs are counted, so each must be seen.
        let wants_repeats = is_useless
            || matches!(self.leaf.physical, Physical::Float | Physical::Double)
            || (self.leaf.physical != Physical::ByteArray && dictionary.len() > self.keys.len() / 2);
        let distinct = if wants_repeats { None } else { Some(distinct(&self.keys, dictionary.len())?) };
        dictionary.copy_entries(distinct.as_ref().unwrap_or(&self.keys), self.leaf.physical, &mut self.plain)?;
        if is_useless {
            self.dictionary = None;
        }
        Ok(())
    }
}

/// Each of the keys once. They are all below `entries`.
fn distinct(keys: &Buffer<u32>, entries: usize) -> Result<Buffer<u32>> {
    let mut is_used = Buffer::<bool>::new(keys.budget());
    let mut used = Buffer::new(keys.budget());
    let is_used = is_used.extend_zeroed(entries)?;
    let places = used.extend_zeroed(entries.min(keys.len()) + 1)?;
    keys.iter().for_each(|&key| is_used[key as usize] = true);
    let mut count = 0;
    for (key, &is_used) in (0..).zip(&*is_used) {
        places[count] = key;
        count += usize::from(is_used);
    }
    used.truncate(count);
    Ok(used)
}

/// Calls the macro `each` with a function from a position in `values` to the bits of that number, and their width.
macro_rules! by_number_kind {
    ($values:expr, $physical:expr, $each:ident, $other:pat => $otherwise:expr) => {
        match ($values, $physical) {
            (Values::Int32(values), _) => $each!(|at: usize| u64::from(values[at] as u32), 4),
            (Values::Int64(values), Physical::Int32) => $each!(|at: usize| u64::from(values[at] as u32), 4),
            (Values::Int64(values), _) => $each!(|at: usize| values[at] as u64, 8),
            (Values::Float(values), _) => $each!(|at: usize| u64::from(values[at].to_bits()), 4),
            (Values::Double(values), _) => $each!(|at: usize| values[at].to_bits(), 8),
            $other => $otherwise,
        }
    };
}

/// Appends the dictionary's key for each chosen value.
fn look_up(
    dictionary: &mut Dictionary,
    values: &Values,
    chosen: &[u32],
    physical: Physical,
    out: &mut Buffer<u32>,
) -> Result<()> {
    let places = out.extend_zeroed(chosen.len())?.iter_mut().zip(chosen);
    macro_rules! numbers {
        ($bits:expr, $width:literal) => {
            for (key, &at) in places {
                *key = dictionary.key_of_number($bits(at as usize), $width)?;
            }
        };
    }
    by_number_kind!(values, physical, numbers, other => match (other, values.byte_view()) {
        ((Values::Int128(values), Physical::Fixed(width)), _) => {
            for (key, &at) in places {
                *key = dictionary.key_of_bytes(&values[at as usize].to_be_bytes()[16 - width as usize..], true)?;
            }
        }
        (_, Some(arrays)) => {
            for (key, &at) in places {
                let start = arrays.offsets[at as usize] as usize;
                let end = arrays.offsets[at as usize + 1] as usize;
                *key = dictionary.key_of_prefix(&arrays.data[start..], end - start)?;
            }
        }
        _ if chosen.is_empty() => {}
        _ => bail!(InvalidInput, "the values do not suit a column of {physical}"),
    });
    Ok(())
}

fn write_plain(values: &Values, chosen: &[u32], physical: Physical, out: &mut Buffer<u8>) -> Result<()> {
    macro_rules! numbers {
        ($bits:expr, $width:literal) => {
            for (bytes, &at) in
                out.extend_zeroed(chosen.len() * $width)?.as_chunks_mut::<$width>().0.iter_mut().zip(chosen)
            {
                bytes.copy_from_slice(&$bits(at as usize).to_le_bytes()[..$width]);
            }
        };
    }
    by_number_kind!(values, physical, numbers, other => match (other, values.byte_view()) {
        ((Values::Boolean(values), _), _) => out.extend(chosen.iter().map(|&at| u8::from(values[at as usize])))?,
        ((Values::Int128(values), Physical::Fixed(width)), _) => {
            chosen.iter().try_for_each(|&at| out.extend_from_slice(&values[at as usize].to_be_bytes()[16 - width as usize..]))?;
        }
        (_, Some(arrays)) => {
            for &at in chosen {
                let start = arrays.offsets[at as usize];
                let end = arrays.offsets[at as usize + 1];
                let out = out.room((end - start) as usize + 4 + 64)?;
                out.extend_from_slice(&(end - start).to_le_bytes());
                append_short::<64>(out, &arrays.data[start as usize..], (end - start) as usize);
            }
        }
        _ => bail!(InvalidInput, "the values do not suit a column of {physical}"),
    });
    Ok(())
}
