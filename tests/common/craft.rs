//! Builds Parquet files by hand, with any content in their pages, for tests and fuzz targets that no writer would serve.

#![allow(dead_code, reason = "each of its users needs a part")]

/// A value of Thrift's compact protocol.
#[derive(Clone)]
pub enum Thrift {
    Bool(bool),
    Number(i64),
    Bytes(Vec<u8>),
    List(Vec<Thrift>),
    Struct(Vec<(u8, Thrift)>),
}

use Thrift::*;

pub fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

impl Thrift {
    fn code(&self) -> u8 {
        match self {
            Bool(value) => 2 - u8::from(*value),
            Number(_) => 6,
            Bytes(_) => 8,
            List(_) => 9,
            Struct(_) => 12,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Bool(_) => {}
            Number(value) => varint(out, (value << 1 ^ value >> 63) as u64),
            Bytes(bytes) => {
                varint(out, bytes.len() as u64);
                out.extend(bytes);
            }
            List(items) => {
                out.push(0xf0 | items.first().map_or(12, Thrift::code));
                varint(out, items.len() as u64);
                items.iter().for_each(|item| item.write(out));
            }
            Struct(fields) => {
                for (id, value) in fields {
                    out.extend([value.code(), id * 2]);
                    value.write(out);
                }
                out.push(0);
            }
        }
    }
}

pub fn numbers(fields: &[(u8, i64)]) -> Vec<(u8, Thrift)> {
    fields.iter().map(|&(id, value)| (id, Number(value))).collect()
}

pub const INT32: i64 = 1;
pub const BYTE_ARRAY: i64 = 6;
pub const REQUIRED: i64 = 0;
pub const OPTIONAL: i64 = 1;
pub const REPEATED: i64 = 2;
pub const PLAIN: i64 = 0;
pub const DELTA_BYTE_ARRAY: i64 = 7;
pub const RLE_DICTIONARY: i64 = 8;

/// A file with one leaf and one row group.
#[derive(Clone, Default)]
pub struct Craft {
    /// The groups above the leaf, outermost first, each as fields of its schema element.
    pub groups: Vec<Vec<(u8, Thrift)>>,
    pub leaf: Vec<(u8, Thrift)>,
    pub physical: i64,
    pub codec: i64,
    pub rows: i64,
    pub slots: i64,
    pub properties: Vec<(&'static str, &'static str)>,
    /// More fields of the footer, and of the chunk's metadata.
    pub footer: Vec<(u8, Thrift)>,
    pub metadata: Vec<(u8, Thrift)>,
    /// More fields of each page's header.
    pub page_fields: Vec<(u8, Thrift)>,
    /// The offset index as field 4 of the chunk, and the column index as field 6.
    pub indexes: Vec<(u8, Thrift)>,
    /// Where each page starts in the file.
    pub offsets: Vec<i64>,
    pages: Vec<u8>,
}

impl Craft {
    pub fn new(physical: i64, repetition: i64, rows: i64) -> Craft {
        Craft { physical, leaf: numbers(&[(3, repetition)]), rows, ..Craft::default() }
    }

    /// `details` is the header of that type of page, and `len` the size that the body claims to decompress to.
    pub fn page(&mut self, page_type: i64, details: Vec<(u8, Thrift)>, len: usize, body: &[u8]) {
        let mut header = numbers(&[(1, page_type), (2, len as i64), (3, body.len() as i64)]);
        header.extend(self.page_fields.clone());
        header.push((5 + page_type as u8, Struct(details)));
        self.offsets.push(4 + self.pages.len() as i64);
        Struct(header).write(&mut self.pages);
        self.pages.extend(body);
    }

    pub fn dictionary(mut self, entries: i64, body: &[u8]) -> Craft {
        self.page(2, numbers(&[(1, entries), (2, PLAIN)]), body.len(), body);
        self
    }

    pub fn compressed_data(mut self, slots: i64, encoding: i64, len: usize, body: &[u8]) -> Craft {
        self.slots += slots;
        self.page(0, numbers(&[(1, slots), (2, encoding), (3, 3), (4, 3)]), len, body);
        self
    }

    pub fn data(self, slots: i64, encoding: i64, body: &[u8]) -> Craft {
        self.compressed_data(slots, encoding, body.len(), body)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let element = |fields: &[(u8, Thrift)], kind: (u8, i64)| {
            Struct([fields, &[(4, Bytes(b"x".to_vec())), (kind.0, Number(kind.1))]].concat())
        };
        let groups = [Vec::new()].iter().chain(&self.groups).map(|fields| element(fields, (5, 1))).collect::<Vec<_>>();
        let schema = groups.into_iter().chain([element(&self.leaf, (1, self.physical))]).collect();
        let chunk =
            numbers(&[(1, self.physical), (4, self.codec), (5, self.slots), (7, self.pages.len() as i64), (9, 4)]);
        let mut data = [b"PAR1", &self.pages[..]].concat();
        let mut column = vec![(3, Struct([chunk, self.metadata.clone()].concat()))];
        for (id, index) in &self.indexes {
            let start = data.len() as i64;
            index.write(&mut data);
            column.extend(numbers(&[(*id, start), (id + 1, data.len() as i64 - start)]));
        }
        let row_group = Struct(vec![(1, List(vec![Struct(column)])), (3, Number(self.rows))]);
        let property = |(key, value): &(&str, &str)| {
            Struct(vec![(1, Bytes(key.as_bytes().to_vec())), (2, Bytes(value.as_bytes().to_vec()))])
        };
        let mut footer = Vec::new();
        let fields = vec![
            (2, List(schema)),
            (4, List(vec![row_group])),
            (5, List(self.properties.iter().map(property).collect())),
        ];
        Struct([fields, self.footer.clone()].concat()).write(&mut footer);
        with_footer(&data, &footer)
    }
}

pub fn with_footer(data: &[u8], footer: &[u8]) -> Vec<u8> {
    [data, footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// A file's data and its footer.
pub fn split_footer(file: &[u8]) -> (&[u8], &[u8]) {
    let (rest, tail) = file.split_at(file.len() - 8);
    rest.split_at(rest.len() - u32::from_le_bytes([tail[0], tail[1], tail[2], tail[3]]) as usize)
}

/// Runs of a length and a one-byte value, in the hybrid encoding.
pub fn runs(runs: &[(u64, u8)]) -> Vec<u8> {
    let mut out = Vec::new();
    for &(len, value) in runs {
        varint(&mut out, len << 1);
        out.push(value);
    }
    out
}

pub fn length_prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

/// The first commit of a table with these fields, given as Delta's JSON, and reader features, then more lines.
pub fn first_commit(fields: &str, features: &str, more: &str) -> String {
    let schema = format!(r#"{{"type":"struct","fields":[{fields}]}}"#).replace('"', "\\\"");
    let protocol = format!(
        r#""minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[{features}],"writerFeatures":[{features}]"#
    );
    format!(
        "{{\"protocol\":{{{protocol}}}}}\n{{\"metaData\":{{\"id\":\"1\",\"schemaString\":\"{schema}\"}}}}\n{more}\n"
    )
}

/// The name that the descriptor of `vector_table` gives its file.
pub const VECTOR_FILE: &str = "deletion_vector_00000000-0000-0000-0000-000000000000.bin";

/// The commit and the vector file of a table whose one file, `data.parquet`, has the integer column `x`.
pub fn vector_table(bitmap: &[u8], cardinality: u64, checksum: u32) -> (String, Vec<u8>) {
    let size = bitmap.len();
    let vector = format!(
        r#""storageType":"u","pathOrInlineDv":"{}","offset":1,"sizeInBytes":{size},"cardinality":{cardinality}"#,
        "0".repeat(20)
    );
    let add = format!(r#"{{"add":{{"path":"data.parquet","size":1,"deletionVector":{{{vector}}}}}}}"#);
    let commit = first_commit(r#"{"name":"x","type":"integer"}"#, "\"deletionVectors\"", &add);
    (commit, [&[1], &(size as u32).to_be_bytes()[..], bitmap, &checksum.to_be_bytes()].concat())
}
