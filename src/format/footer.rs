//! The metadata at the end of a file. Column chunks are parsed only when they are asked for.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::codec::Codec;
use super::encoding::Encoding;
use super::known_faults::KnownFaults;
use super::schema::{LeafColumn, SchemaNode};
use super::thrift::{Reader, required};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::limits::Limit;
use crate::base::source::{ReadAt, read_range};
use crate::error::{Context, Result, bail, error};

pub(crate) const MAGIC: &[u8; 4] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";

#[derive(Debug)]
pub(crate) struct Footer {
    pub schema: SchemaNode,
    pub leaves: Vec<LeafColumn>,
    pub row_groups: Buffer<RowGroup>,
    pub created_by: String,
    pub known_faults: KnownFaults,
    /// Where pages must end.
    pub data_end: u64,
    bytes: Buffer<u8>,
    /// Where each column chunk starts in `bytes`, row group by row group.
    chunk_starts: Buffer<u32>,
    /// Where the keys and values lie in `bytes`.
    properties: Buffer<[Range<usize>; 2]>,
    /// The tag of each leaf's sort order.
    column_orders: Buffer<i16>,
    _schema_charge: Charge,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowGroup {
    /// The position of the group's first row in the file.
    pub first_row: u64,
    pub rows: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Chunk<'a> {
    pub leaf: LeafColumn,
    /// Whether new bounds are in the type's order, or in IEEE 754's, which agrees wherever there is no NaN.
    pub has_known_order: bool,
    pub codec: Codec,
    /// A bit for each encoding that the chunk lists.
    encodings: u32,
    /// Values and nulls.
    pub slots: u64,
    /// Old writers understate the end.
    pub bytes: Range<u64>,
    pub uncompressed_bytes: u64,
    pub statistics: Statistics<'a>,
    pub offset_index: Option<Range<u64>>,
    pub column_index: Option<Range<u64>>,
}

/// Bounds are plain-encoded, without a length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Statistics<'a> {
    pub min: Option<&'a [u8]>,
    pub max: Option<&'a [u8]>,
    /// The bounds are in the type's own order, and not in the signed order of old writers.
    pub in_type_order: bool,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
}

/// Whether the file starts as Parquet does.
pub(crate) fn has_magic(source: &dyn ReadAt) -> Result<bool> {
    let mut start = [0; 4];
    if source.size() >= 4 {
        source.read_at(0, &mut start)?;
    }
    Ok(start == *MAGIC || start == *ENCRYPTED_MAGIC)
}

impl Footer {
    pub fn read(source: &dyn ReadAt, budget: &Budget) -> Result<Footer> {
        let size = source.size();
        let mut tail = [0; 8];
        if size >= 12 {
            source.read_at(size - 8, &mut tail)?;
        }
        match &tail[4..] {
            magic if magic == MAGIC => {}
            magic if magic == ENCRYPTED_MAGIC => bail!(Unsupported, "the file is encrypted, which is not supported"),
            _ if size == 0 => bail!(Corrupt, "the file is empty"),
            _ if has_magic(source)? => bail!(Corrupt, "the Parquet file is truncated: it has no footer at byte {size}"),
            _ => bail!(Corrupt, "this is not a Parquet file"),
        }
        let len = u64::from(LittleEndian::read_u32(&tail));
        let data_end = (size - 8).checked_sub(len).filter(|end| *end >= 4);
        let data_end =
            data_end.ok_or_else(|| error!(Corrupt, "a footer of {len} bytes cannot fit in a file of {size}"))?;
        budget.check(Limit::FooterBytes, len)?;
        Footer::parse(read_range(source, data_end, len, budget)?, data_end).at(|| "footer")
    }

    fn parse(bytes: Buffer<u8>, data_end: u64) -> Result<Footer> {
        let budget = bytes.budget();
        let mut schema = None;
        let mut schema_charge = Charge::new(budget);
        let mut created_by = String::new();
        let mut row_groups = None;
        let mut chunk_starts = Buffer::new(budget);
        let mut properties = Buffer::new(budget);
        let mut column_orders = Buffer::new(budget);
        Reader::new(&bytes).fields(|reader, field| {
            match field {
                2 => schema = Some(SchemaNode::read_tree(reader, &mut schema_charge)?),
                4 => row_groups = Some(read_row_groups(reader, &mut chunk_starts)?),
                5 => drop(reader.optional(|reader| reader.items(|reader| properties.push(read_property(reader)?)))?),
                6 => created_by = String::from_utf8_lossy(reader.optional(Reader::binary)?.unwrap_or_default()).into(),
                7 => drop(reader.optional(|reader| reader.items(|reader| column_orders.push(reader.tag()?)))?),
                _ => {}
            }
            Ok(())
        })?;
        let schema = required(schema, "schema")?;
        let row_groups = required(row_groups, "row_groups")?;
        let mut leaves = Vec::new();
        schema.for_each_leaf(&mut |_, leaf| leaves.push(leaf));
        if row_groups.len().checked_mul(leaves.len()) != Some(chunk_starts.len()) {
            bail!(Corrupt, "the row groups do not have the schema's {} columns", leaves.len());
        }
        Ok(Footer {
            schema,
            leaves,
            row_groups,
            known_faults: KnownFaults::of(&created_by),
            created_by,
            data_end,
            bytes,
            chunk_starts,
            properties,
            column_orders,
            _schema_charge: schema_charge,
        })
    }

    /// The row groups' total. The footer's own can be wrong.
    pub fn rows(&self) -> u64 {
        self.row_groups.last().map_or(0, |last| last.first_row + last.rows)
    }

    /// How far past its declared end a chunk may go. Parquet's Java writer left the header of the dictionary page out of
    /// the size before 1.2.9.
    pub fn chunk_slack(&self) -> u64 {
        let version = self.created_by.strip_prefix("parquet-mr");
        let is_old = version.is_some_and(|rest| {
            rest.is_empty()
                || [" version 1.0.", " version 1.1.", " version 1.2."].iter().any(|old| rest.starts_with(old))
        });
        if is_old { 100 } else { 0 }
    }

    pub fn property(&self, key: &str) -> Option<&[u8]> {
        let found = self.properties.iter().find(|[name, _]| self.bytes[name.clone()] == *key.as_bytes());
        found.map(|[_, value]| &self.bytes[value.clone()])
    }

    fn has_known_order(&self, leaf: usize) -> bool {
        self.column_orders.len() == self.leaves.len() && matches!(self.column_orders[leaf], 1 | 2)
    }

    /// The dotted path of a leaf, for a message.
    pub fn leaf_name(&self, leaf: usize) -> String {
        let mut index = 0;
        let mut name = String::new();
        self.schema.for_each_leaf(&mut |path, _| {
            if index == leaf {
                name = path.join(".");
            }
            index += 1;
        });
        name
    }

    pub fn chunk(&self, row_group: usize, leaf: usize) -> Result<Chunk<'_>> {
        let start = self.chunk_starts[row_group * self.leaves.len() + leaf];
        let mut chunk = None;
        let mut indexes = [None; 4];
        let encrypted = || error!(Unsupported, "the column is encrypted, which is not supported");
        Reader::new(&self.bytes[start as usize..]).fields(|reader, field| {
            match field {
                1 if reader.optional(Reader::binary)?.is_some_and(|path| !path.is_empty()) => {
                    bail!(Unsupported, "columns kept in another file are not supported")
                }
                3 => chunk = Some(self.read_chunk_metadata(reader, leaf)?),
                4..=7 => indexes[field as usize - 4] = reader.known_size()?,
                8 if reader.optional(Reader::tag)?.is_some() => return Err(encrypted()),
                9 if reader.optional(Reader::binary)?.is_some() => return Err(encrypted()),
                _ => {}
            }
            Ok(())
        })?;
        let range = |at: usize| {
            indexes[at].zip(indexes[at + 1]).filter(|(_, len)| *len > 0).map(|(start, len)| start..start + len)
        };
        Ok(Chunk { offset_index: range(0), column_index: range(2), ..required(chunk, "meta_data")? })
    }

    fn read_chunk_metadata<'a>(&self, reader: &mut Reader<'a>, leaf: usize) -> Result<Chunk<'a>> {
        let mut codec = None;
        let mut slots = None;
        let mut len = None;
        let mut data_start = None;
        let mut dictionary_start = None;
        let mut encodings = 0;
        let mut uncompressed_bytes = 0;
        let mut statistics = Statistics::default();
        let has_known_order = self.has_known_order(leaf);
        reader.fields(|reader, field| {
            match field {
                1 if reader.integer()? != self.leaves[leaf].physical.code() => {
                    bail!(Corrupt, "the chunk's type is not the schema's")
                }
                2 => encodings = reader.optional(read_encodings)?.unwrap_or(0),
                4 => codec = Some(Codec(reader.integer()?)),
                5 => slots = Some(reader.size()?),
                6 => uncompressed_bytes = reader.known_size()?.unwrap_or(0),
                7 => len = Some(reader.size()?),
                9 => data_start = reader.known_size()?,
                11 => dictionary_start = reader.known_size()?,
                12 => {
                    statistics = reader.optional(|reader| read_statistics(reader, has_known_order))?.unwrap_or_default()
                }
                _ => {}
            }
            Ok(())
        })?;
        // Either offset can be 0 where there is no such page.
        let start = [data_start, dictionary_start].into_iter().flatten().filter(|start| *start > 0).min().unwrap_or(0);
        Ok(Chunk {
            leaf: self.leaves[leaf],
            has_known_order,
            codec: required(codec, "codec")?,
            encodings,
            slots: required(slots, "num_values")?,
            bytes: start..start + required(len, "total_compressed_size")?,
            uncompressed_bytes,
            statistics,
            offset_index: None,
            column_index: None,
        })
    }
}

impl Chunk<'_> {
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> {
        (0..32).filter(|code| self.encodings >> code & 1 == 1).map(Encoding)
    }

    /// A chunk that lists no encodings may have any.
    pub fn may_have_dictionary(&self) -> bool {
        let is_keyed = |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
        self.encodings == 0 || self.encodings().any(is_keyed)
    }
}

fn read_encodings(reader: &mut Reader) -> Result<u32> {
    let mut encodings = 0;
    reader.items(|reader| reader.size().map(|code| encodings |= 1 << code.min(31)))?;
    Ok(encodings)
}

fn read_row_groups(reader: &mut Reader, chunk_starts: &mut Buffer<u32>) -> Result<Buffer<RowGroup>> {
    let mut groups = Buffer::new(chunk_starts.budget());
    let mut first_row = 0u64;
    let mut width = None;
    chunk_starts.clear();
    reader.items(|reader| {
        let mut rows = None;
        let before = chunk_starts.len();
        reader.fields(|reader, field| match field {
            1 => reader.items(|reader| chunk_starts.push(reader.position() as u32)),
            3 => reader.size().map(|count| rows = Some(count)),
            _ => Ok(()),
        })?;
        if *width.get_or_insert(chunk_starts.len() - before) != chunk_starts.len() - before {
            bail!(Corrupt, "the row groups differ in their number of columns");
        }
        let rows = required(rows, "num_rows")?;
        groups.push(RowGroup { first_row, rows })?;
        first_row += rows;
        if i64::try_from(first_row).is_err() {
            bail!(Corrupt, "the row counts overflow");
        }
        Ok(())
    })?;
    Ok(groups)
}

fn read_property(reader: &mut Reader) -> Result<[Range<usize>; 2]> {
    let mut parts = [0..0, 0..0];
    reader.fields(|reader, field| {
        if let 1 | 2 = field
            && let Some(text) = reader.optional(Reader::binary)?
        {
            parts[field as usize - 1] = reader.position() - text.len()..reader.position();
        }
        Ok(())
    })?;
    Ok(parts)
}

fn read_statistics<'a>(reader: &mut Reader<'a>, has_known_order: bool) -> Result<Statistics<'a>> {
    let mut old = Statistics::default();
    let mut new = Statistics::default();
    reader.fields(|reader, field| {
        match field {
            1 => old.max = reader.optional(Reader::binary)?,
            2 => old.min = reader.optional(Reader::binary)?,
            3 => old.nulls = reader.known_size()?,
            5 => new.max = reader.optional(Reader::binary)?,
            6 => new.min = reader.optional(Reader::binary)?,
            9 => old.nans = reader.known_size()?,
            _ => {}
        }
        Ok(())
    })?;
    let use_new = has_known_order && (new.min.is_some() || new.max.is_some());
    Ok(if use_new { Statistics { min: new.min, max: new.max, in_type_order: true, ..old } } else { old })
}
