//! The metadata at the end of a file. Column chunks are parsed only when they are asked for.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::codec::Codec;
use super::encoding::Encoding;
use super::known_faults::KnownFaults;
use super::schema::{LeafColumn, SchemaNode};
use super::thrift::{Reader, required};
use super::wire::{column_chunk, column_meta, column_order, file_meta, key_value, row_group, statistics};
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
    /// Where the footer starts. No page may reach past it.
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
    /// Whether `min_value` and `max_value` are in the type's order, or in IEEE 754's, which differs only for NaN.
    pub has_known_order: bool,
    pub codec: Codec,
    /// A bit for each encoding that the chunk lists.
    encodings: u32,
    /// The number of slots, which counts nulls and empty lists as well as values.
    pub slots: u64,
    /// Where the pages lie in the file. Old writers understate the end: see `Footer::chunk_slack`.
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
        let Some(data_end) = (size - 8).checked_sub(len).filter(|end| *end >= 4) else {
            bail!(Corrupt, "a footer of {len} bytes cannot fit in a file of {size}");
        };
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
                file_meta::SCHEMA => schema = Some(SchemaNode::read_tree(reader, &mut schema_charge)?),
                file_meta::ROW_GROUPS => row_groups = Some(read_row_groups(reader, &mut chunk_starts)?),
                file_meta::KEY_VALUE_METADATA => {
                    reader.optional(|reader| reader.items(|reader| properties.push(read_property(reader)?)))?;
                }
                file_meta::CREATED_BY => {
                    let name = reader.optional(Reader::binary)?.unwrap_or_default();
                    created_by = String::from_utf8_lossy(name).into();
                }
                file_meta::COLUMN_ORDERS => {
                    reader.optional(|reader| reader.items(|reader| column_orders.push(reader.tag()?)))?;
                }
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

    /// The sum of the row groups' rows. The footer's `num_rows` is ignored, since it can be wrong.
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
        self.column_orders.len() == self.leaves.len()
            && matches!(self.column_orders[leaf], column_order::TYPE_ORDER | column_order::IEEE_754_TOTAL_ORDER)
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
        let mut offset_index_start = None;
        let mut offset_index_len = None;
        let mut column_index_start = None;
        let mut column_index_len = None;
        let encrypted = || error!(Unsupported, "the column is encrypted, which is not supported");
        Reader::new(&self.bytes[start as usize..]).fields(|reader, field| {
            match field {
                column_chunk::FILE_PATH if reader.optional(Reader::binary)?.is_some_and(|path| !path.is_empty()) => {
                    bail!(Unsupported, "columns kept in another file are not supported")
                }
                column_chunk::META_DATA => chunk = Some(self.read_chunk_metadata(reader, leaf)?),
                column_chunk::OFFSET_INDEX_OFFSET => offset_index_start = reader.known_size()?,
                column_chunk::OFFSET_INDEX_LENGTH => offset_index_len = reader.known_size()?,
                column_chunk::COLUMN_INDEX_OFFSET => column_index_start = reader.known_size()?,
                column_chunk::COLUMN_INDEX_LENGTH => column_index_len = reader.known_size()?,
                column_chunk::CRYPTO_METADATA if reader.optional(Reader::tag)?.is_some() => return Err(encrypted()),
                column_chunk::ENCRYPTED_COLUMN_METADATA if reader.optional(Reader::binary)?.is_some() => {
                    return Err(encrypted());
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Chunk {
            offset_index: index_range(offset_index_start, offset_index_len),
            column_index: index_range(column_index_start, column_index_len),
            ..required(chunk, "meta_data")?
        })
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
                column_meta::TYPE if reader.integer()? != self.leaves[leaf].physical.code() => {
                    bail!(Corrupt, "the chunk's type is not the schema's")
                }
                column_meta::ENCODINGS => encodings = reader.optional(read_encodings)?.unwrap_or(0),
                column_meta::CODEC => codec = Some(Codec(reader.integer()?)),
                column_meta::NUM_VALUES => slots = Some(reader.size()?),
                column_meta::TOTAL_UNCOMPRESSED_SIZE => uncompressed_bytes = reader.known_size()?.unwrap_or(0),
                column_meta::TOTAL_COMPRESSED_SIZE => len = Some(reader.size()?),
                column_meta::DATA_PAGE_OFFSET => data_start = reader.known_size()?,
                column_meta::DICTIONARY_PAGE_OFFSET => dictionary_start = reader.known_size()?,
                column_meta::STATISTICS => {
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

/// Where an index lies, if the chunk gives both its start and a length above zero.
fn index_range(start: Option<u64>, len: Option<u64>) -> Option<Range<u64>> {
    match (start, len) {
        (Some(start), Some(len)) if len > 0 => Some(start..start + len),
        _ => None,
    }
}

fn read_encodings(reader: &mut Reader) -> Result<u32> {
    let mut encodings = 0;
    reader.items(|reader| {
        encodings |= 1 << reader.size()?.min(31);
        Ok(())
    })?;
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
        reader.fields(|reader, field| {
            match field {
                row_group::COLUMNS => reader.items(|reader| chunk_starts.push(reader.position() as u32))?,
                row_group::NUM_ROWS => rows = Some(reader.size()?),
                _ => {}
            }
            Ok(())
        })?;
        let columns = chunk_starts.len() - before;
        if *width.get_or_insert(columns) != columns {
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
    let mut key = 0..0;
    let mut value = 0..0;
    reader.fields(|reader, field| {
        let part = match field {
            key_value::KEY => &mut key,
            key_value::VALUE => &mut value,
            _ => return Ok(()),
        };
        if let Some(text) = reader.optional(Reader::binary)? {
            *part = reader.position() - text.len()..reader.position();
        }
        Ok(())
    })?;
    Ok([key, value])
}

fn read_statistics<'a>(reader: &mut Reader<'a>, has_known_order: bool) -> Result<Statistics<'a>> {
    let mut old = Statistics::default();
    let mut new = Statistics::default();
    reader.fields(|reader, field| {
        match field {
            statistics::MAX => old.max = reader.optional(Reader::binary)?,
            statistics::MIN => old.min = reader.optional(Reader::binary)?,
            statistics::NULL_COUNT => old.nulls = reader.known_size()?,
            statistics::MAX_VALUE => new.max = reader.optional(Reader::binary)?,
            statistics::MIN_VALUE => new.min = reader.optional(Reader::binary)?,
            statistics::NAN_COUNT => old.nans = reader.known_size()?,
            _ => {}
        }
        Ok(())
    })?;
    let use_new = has_known_order && (new.min.is_some() || new.max.is_some());
    Ok(if use_new { Statistics { min: new.min, max: new.max, in_type_order: true, ..old } } else { old })
}
