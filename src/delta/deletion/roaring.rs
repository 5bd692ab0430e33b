//! A `RowSet` as Delta stores it: a magic number, then the portable form of a 64-bit roaring bitmap.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use crate::base::budget::{Budget, Buffer};
use crate::base::row_set::{Block, RowSet, WORDS};
use crate::error::{Result, bail};

const MAGIC: u32 = 1_681_511_377;
const COOKIE_WITHOUT_RUNS: u32 = 12_346;
const COOKIE_WITH_RUNS: u32 = 12_347;
/// A container with more members than this is a bitmap, unless it is marked as runs.
const LARGEST_ARRAY: u32 = 4096;
/// With run containers, a bitmap of fewer containers than this has no table of offsets.
const FEWEST_WITH_OFFSETS: usize = 4;

impl RowSet {
    pub fn from_bytes(bytes: &[u8], budget: &Budget) -> Result<RowSet> {
        let mut input = Input(bytes);
        if input.u32()? != MAGIC {
            bail!(Corrupt, "it does not start with the magic number of a deletion vector");
        }
        let mut set = RowSet::new(budget);
        for _ in 0..LittleEndian::read_u64(input.take(8)?) {
            let bucket = input.u32()?;
            if bucket > i32::MAX as u32 {
                bail!(Corrupt, "it has a negative row position");
            }
            read_bucket(&mut input, bucket.into(), &mut set)?;
        }
        if !input.0.is_empty() {
            bail!(Corrupt, "{} bytes follow its bitmap", input.0.len());
        }
        Ok(set)
    }

    pub fn to_bytes(&self, budget: &Budget) -> Result<Buffer<u8>> {
        let containers = Buffer::collect(budget, self.blocks.iter().map(|(&high, block)| Container::new(high, block)))?;
        let buckets = || containers.chunk_by(|a, b| a.high >> 16 == b.high >> 16);
        let mut bytes = Buffer::new(budget);
        // No container needs more than 21 bytes of headers, even alone in its bucket.
        let out = bytes.room(12 + containers.iter().map(|container| 21 + container.size).sum::<usize>())?;
        out.extend(MAGIC.to_le_bytes());
        out.extend((buckets().count() as u64).to_le_bytes());
        for bucket in buckets() {
            write_bucket(out, bucket);
        }
        Ok(bytes)
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let Some(taken) = self.0.split_off(..len) else { bail!(Corrupt, "its bitmap is cut short") };
        Ok(taken)
    }

    fn u32(&mut self) -> Result<u32> {
        self.take(4).map(LittleEndian::read_u32)
    }

    fn pairs(&mut self, count: usize) -> Result<impl Iterator<Item = (u16, u16)> + use<'a>> {
        let pairs = self.take(count.saturating_mul(4))?.chunks_exact(4);
        Ok(pairs.map(|pair| (LittleEndian::read_u16(pair), LittleEndian::read_u16(&pair[2..]))))
    }
}

fn read_bucket(input: &mut Input<'_>, bucket: u64, set: &mut RowSet) -> Result<()> {
    let cookie = input.u32()?;
    let (count, run_flags) = if cookie == COOKIE_WITHOUT_RUNS {
        (input.u32()? as usize, &[][..])
    } else if cookie & 0xffff == COOKIE_WITH_RUNS {
        let count = (cookie >> 16) as usize + 1;
        (count, input.take(count.div_ceil(8))?)
    } else {
        bail!(Corrupt, "it holds no roaring bitmap");
    };
    let headers = input.pairs(count)?;
    if run_flags.is_empty() || count >= FEWEST_WITH_OFFSETS {
        input.take(4 * count)?;
    }
    for (index, (key, len_less_one)) in headers.enumerate() {
        let high = bucket << 16 | u64::from(key);
        let len = u32::from(len_less_one) + 1;
        let is_runs = run_flags.get(index / 8).is_some_and(|flags| flags >> (index % 8) & 1 == 1);
        let block = read_block(input, len, is_runs)?;
        if block.len() != len || set.blocks.last_key_value().is_some_and(|(&last, _)| last >= high) {
            bail!(Corrupt, "a container of its bitmap is out of order or has the wrong number of rows");
        }
        set.add_block(high, block)?;
    }
    Ok(())
}

fn read_block(input: &mut Input<'_>, len: u32, is_runs: bool) -> Result<Block> {
    let runs: Vec<(u16, u16)> = if is_runs {
        let count = LittleEndian::read_u16(input.take(2)?);
        input.pairs(count.into())?.map(|(first, more)| (first, first.wrapping_add(more))).collect()
    } else if len <= LARGEST_ARRAY {
        input.take(2 * len as usize)?.chunks_exact(2).map(LittleEndian::read_u16).map(|low| (low, low)).collect()
    } else {
        let mut words = Box::new([0; WORDS]);
        LittleEndian::read_u64_into(input.take(8 * WORDS)?, &mut *words);
        return Ok(Block::Bits(words));
    };
    if runs.iter().any(|run| run.0 > run.1) || runs.windows(2).any(|pair| pair[0].1 >= pair[1].0) {
        bail!(Corrupt, "the rows of its bitmap are out of order");
    }
    Ok(Block::Runs(runs))
}

/// A block, and the smallest of the three ways to store it.
struct Container<'a> {
    high: u64,
    block: &'a Block,
    len: u32,
    is_runs: bool,
    size: usize,
}

impl<'a> Container<'a> {
    fn new(high: u64, block: &'a Block) -> Self {
        let len = block.len();
        let as_runs = 2 + 4 * longest_runs(block).count();
        let otherwise = 2 * len.min(LARGEST_ARRAY) as usize;
        Container { high, block, len, is_runs: as_runs < otherwise, size: as_runs.min(otherwise) }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let mut put = |number: u32| out.extend((number as u16).to_le_bytes());
        if self.is_runs {
            put(self.size as u32 / 4);
            for run in longest_runs(self.block) {
                put(run.start);
                put(run.end - run.start - 1);
            }
        } else if self.len <= LARGEST_ARRAY {
            self.block.runs_from(0).flatten().for_each(put);
        } else {
            out.extend(self.block.to_bits().iter().flat_map(|word| word.to_le_bytes()));
        }
    }
}

/// The block's runs with those that touch joined, since other readers refuse them apart.
fn longest_runs(block: &Block) -> impl Iterator<Item = Range<u32>> {
    let mut runs = block.runs_from(0).peekable();
    std::iter::from_fn(move || {
        let mut run = runs.next()?;
        while let Some(next) = runs.next_if(|next| next.start == run.end) {
            run.end = next.end;
        }
        Some(run)
    })
}

fn write_bucket(out: &mut Vec<u8>, containers: &[Container<'_>]) {
    out.extend(((containers[0].high >> 16) as u32).to_le_bytes());
    let start = out.len();
    let count = containers.len();
    let has_runs = containers.iter().any(|container| container.is_runs);
    if has_runs {
        out.extend((COOKIE_WITH_RUNS | (count as u32 - 1) << 16).to_le_bytes());
        let flags =
            |eight: &[Container<'_>]| eight.iter().rev().fold(0, |flags, own| flags << 1 | u8::from(own.is_runs));
        out.extend(containers.chunks(8).map(flags));
    } else {
        out.extend(COOKIE_WITHOUT_RUNS.to_le_bytes());
        out.extend((count as u32).to_le_bytes());
    }
    for container in containers {
        out.extend((container.high as u16).to_le_bytes());
        out.extend(((container.len - 1) as u16).to_le_bytes());
    }
    if !has_runs || count >= FEWEST_WITH_OFFSETS {
        let mut offset = out.len() - start + 4 * count;
        for container in containers {
            out.extend((offset as u32).to_le_bytes());
            offset += container.size;
        }
    }
    for container in containers {
        container.write(out);
    }
}
