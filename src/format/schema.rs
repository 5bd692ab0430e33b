//! A file's schema as it is stored: a tree of groups and leaves.

use std::fmt::{self, Display};

use super::thrift::{Reader, required};
use super::wire::{
    converted_type, decimal_type, int_type, logical_type, physical_type, repetition_type, schema_element, time_type,
    time_unit,
};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::limits::{Limit, MAX_DEPTH};
use crate::base::values::{ByteArrays, Values};
use crate::error::{Result, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Physical {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    ByteArray,
    Fixed(u32),
}

impl Physical {
    /// The bytes of one plain value, where that is fixed.
    #[inline]
    pub fn width(self) -> Option<usize> {
        match self {
            Physical::Int32 | Physical::Float => Some(4),
            Physical::Int64 | Physical::Double => Some(8),
            Physical::Int96 => Some(12),
            Physical::Fixed(width) => Some(width as usize),
            Physical::Boolean | Physical::ByteArray => None,
        }
    }

    /// An empty buffer of the kind that this type decodes to.
    pub fn empty_values(self, budget: &Budget) -> Values {
        match self {
            Physical::Boolean => Values::Boolean(Buffer::new(budget)),
            Physical::Int32 => Values::Int32(Buffer::new(budget)),
            Physical::Int64 => Values::Int64(Buffer::new(budget)),
            Physical::Float => Values::Float(Buffer::new(budget)),
            Physical::Double => Values::Double(Buffer::new(budget)),
            Physical::Int96 | Physical::ByteArray | Physical::Fixed(_) => Values::Bytes(ByteArrays::new(budget)),
        }
    }

    /// The type's number in the format.
    pub fn code(self) -> i64 {
        match self {
            Physical::Boolean => physical_type::BOOLEAN,
            Physical::Int32 => physical_type::INT32,
            Physical::Int64 => physical_type::INT64,
            Physical::Int96 => physical_type::INT96,
            Physical::Float => physical_type::FLOAT,
            Physical::Double => physical_type::DOUBLE,
            Physical::ByteArray => physical_type::BYTE_ARRAY,
            Physical::Fixed(_) => physical_type::FIXED_LEN_BYTE_ARRAY,
        }
    }

    fn from_code(code: i64, width: i64) -> Option<Self> {
        use Physical::*;
        let fixed = u32::try_from(width).ok().filter(|width| *width > 0).map(Fixed);
        let mut known = [Boolean, Int32, Int64, Int96, Float, Double, ByteArray].into_iter().chain(fixed);
        known.find(|known| known.code() == code)
    }
}

impl Display for Physical {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY"];
        match self {
            Physical::Fixed(width) => write!(out, "FIXED_LEN_BYTE_ARRAY({width})"),
            other => out.write_str(names[other.code() as usize]),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repetition {
    Required,
    Optional,
    Repeated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

/// The logical type, or the converted type of a file that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Annotation {
    None,
    /// A string, an enum or JSON.
    String,
    Map,
    List,
    Decimal {
        precision: i64,
        scale: i64,
    },
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
    Integer {
        bits: i64,
        is_signed: bool,
    },
    AlwaysNull,
    Uuid,
    Float16,
    Variant,
    /// Read as its physical type, with no known sort order: BSON, intervals, geometry, and types newer than this reader.
    Other,
    /// The physical type or the unit of time is unknown, so the values cannot be read at all.
    Unreadable,
}

#[derive(Clone, Debug)]
pub(crate) struct SchemaNode {
    pub name: String,
    pub id: Option<i32>,
    pub repetition: Repetition,
    pub annotation: Annotation,
    /// A leaf has a type, and a group children.
    pub physical: Option<Physical>,
    pub children: Vec<SchemaNode>,
}

/// What the reader of one leaf column needs to know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeafColumn {
    pub physical: Physical,
    pub max_def: u8,
    pub max_rep: u8,
}

impl SchemaNode {
    /// Reads the footer's list of schema elements, which is the tree in depth-first order.
    pub fn read_tree(reader: &mut Reader, charge: &mut Charge) -> Result<SchemaNode> {
        // The groups that still lack children, and how many.
        let mut open: Vec<(SchemaNode, u64)> = Vec::new();
        let mut root = None;
        let mut leaves = 0;
        reader.items(|reader| {
            let (mut node, children) = read_element(reader)?;
            // Charges several times the node's size, since the tree is later copied as types and as shapes.
            charge.grow(4 * (size_of::<SchemaNode>() + node.name.len()))?;
            if root.is_some() {
                bail!(Corrupt, "the schema has elements outside its root");
            }
            if children > 0 || open.is_empty() {
                node.physical = None;
            } else {
                leaves += 1;
                charge.budget().check(Limit::Columns, leaves)?;
            }
            // Allows twice the depth, since a list takes two levels here for one in a type.
            if open.len() > 2 * MAX_DEPTH + 1 {
                charge.budget().check(Limit::Depth, open.len() as u64 / 2)?;
            }
            open.push((node, children));
            while let Some((done, _)) = open.pop_if(|(_, lacking)| *lacking == 0) {
                match open.last_mut() {
                    Some((parent, lacking)) => {
                        parent.children.push(done);
                        *lacking -= 1;
                    }
                    None => root = Some(done),
                }
            }
            Ok(())
        })?;
        root.ok_or_else(|| error!(Corrupt, "the schema ends inside a group"))
    }

    /// Calls `visit` for each leaf below this root, in file order, with the names that lead to it.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut dyn FnMut(&[&'a str], LeafColumn)) {
        self.walk(&mut Vec::new(), 0, 0, visit);
    }

    fn walk<'a>(&'a self, path: &mut Vec<&'a str>, def: u8, rep: u8, visit: &mut dyn FnMut(&[&'a str], LeafColumn)) {
        for child in &self.children {
            let max_def = def + u8::from(child.repetition != Repetition::Required);
            let max_rep = rep + u8::from(child.repetition == Repetition::Repeated);
            path.push(&child.name);
            match child.physical {
                Some(physical) => visit(path, LeafColumn { physical, max_def, max_rep }),
                None => child.walk(path, max_def, max_rep, visit),
            }
            path.pop();
        }
    }
}

/// One element, and how many children follow it.
fn read_element(reader: &mut Reader) -> Result<(SchemaNode, u64)> {
    let mut physical = None;
    let mut name = None;
    let mut converted = None;
    let mut id = None;
    let mut logical = None;
    let mut width = 0;
    let mut repetition = repetition_type::REQUIRED;
    let mut children = 0;
    let mut scale = 0;
    let mut precision = 0;
    reader.fields(|reader, field| {
        match field {
            schema_element::TYPE => physical = Some(reader.integer()?),
            schema_element::TYPE_LENGTH => width = reader.optional(Reader::integer)?.unwrap_or(0),
            schema_element::REPETITION_TYPE => repetition = reader.integer()?,
            schema_element::NAME => name = Some(reader.binary()?),
            schema_element::NUM_CHILDREN => children = reader.known_size()?.unwrap_or(0),
            schema_element::CONVERTED_TYPE => converted = reader.optional(Reader::integer)?,
            // A damaged scale becomes -1, which no decimal has, so a column that needs it is refused.
            schema_element::SCALE => scale = reader.optional(Reader::integer)?.unwrap_or(-1),
            schema_element::PRECISION => precision = reader.optional(Reader::integer)?.unwrap_or(0),
            schema_element::FIELD_ID => id = reader.optional(Reader::integer)?.and_then(|id| i32::try_from(id).ok()),
            schema_element::LOGICAL_TYPE => logical = reader.optional(read_logical_type)?.flatten(),
            _ => {}
        }
        Ok(())
    })?;
    let name = str::from_utf8(required(name, "name")?).map_err(|_| error!(Corrupt, "a column's name is not UTF-8"))?;
    let repetition = match repetition {
        repetition_type::REQUIRED => Repetition::Required,
        repetition_type::OPTIONAL => Repetition::Optional,
        repetition_type::REPEATED => Repetition::Repeated,
        other => bail!(Corrupt, "column `{name}` has the unknown repetition {other}"),
    };
    let converted = converted.map(|code| converted_annotation(code, precision, scale));
    let mut annotation = match logical {
        // A logical type too new for this reader may have an older equivalent.
        Some(Annotation::Other) => converted.unwrap_or(Annotation::Other),
        Some(known) => known,
        None => converted.unwrap_or(Annotation::None),
    };
    let physical = match physical {
        Some(code) if children == 0 => {
            let known = Physical::from_code(code, width);
            if known.is_none() {
                annotation = Annotation::Unreadable;
            }
            Some(known.unwrap_or(Physical::ByteArray))
        }
        _ => None,
    };
    Ok((SchemaNode { name: name.to_owned(), id, repetition, annotation, physical, children: Vec::new() }, children))
}

fn converted_annotation(code: i64, precision: i64, scale: i64) -> Annotation {
    use converted_type::*;
    match code {
        UTF8 | ENUM | JSON => Annotation::String,
        MAP | MAP_KEY_VALUE => Annotation::Map,
        LIST => Annotation::List,
        DECIMAL => Annotation::Decimal { precision, scale },
        DATE => Annotation::Date,
        TIME_MILLIS => Annotation::Time(TimeUnit::Millis),
        TIME_MICROS => Annotation::Time(TimeUnit::Micros),
        TIMESTAMP_MILLIS => Annotation::Timestamp { unit: TimeUnit::Millis, is_utc: true },
        TIMESTAMP_MICROS => Annotation::Timestamp { unit: TimeUnit::Micros, is_utc: true },
        UINT_8 | UINT_16 | UINT_32 | UINT_64 => Annotation::Integer { bits: 8 << (code - UINT_8), is_signed: false },
        INT_8 | INT_16 | INT_32 | INT_64 => Annotation::Integer { bits: 8 << (code - INT_8), is_signed: true },
        _ => Annotation::Other,
    }
}

fn read_logical_type(reader: &mut Reader) -> Result<Option<Annotation>> {
    let mut annotation = None;
    reader.fields(|reader, tag| {
        annotation = Some(match tag {
            logical_type::STRING | logical_type::ENUM | logical_type::JSON => Annotation::String,
            logical_type::MAP => Annotation::Map,
            logical_type::LIST => Annotation::List,
            logical_type::DECIMAL => {
                let ids = [decimal_type::SCALE, decimal_type::PRECISION];
                let (scale, precision) = read_pair(reader, ids, Reader::integer, Reader::integer)?;
                Annotation::Decimal { precision, scale }
            }
            logical_type::DATE => Annotation::Date,
            logical_type::TIME | logical_type::TIMESTAMP => read_time_type(reader, tag)?,
            logical_type::INTEGER => {
                let ids = [int_type::BIT_WIDTH, int_type::IS_SIGNED];
                let (bits, is_signed) = read_pair(reader, ids, Reader::integer, Reader::bool)?;
                Annotation::Integer { bits, is_signed }
            }
            logical_type::UNKNOWN => Annotation::AlwaysNull,
            logical_type::UUID => Annotation::Uuid,
            logical_type::FLOAT16 => Annotation::Float16,
            logical_type::VARIANT => Annotation::Variant,
            _ => Annotation::Other,
        });
        Ok(())
    })?;
    Ok(annotation)
}

/// Reads a `TimeType` or a `TimestampType`, as `tag` says.
fn read_time_type(reader: &mut Reader, tag: i16) -> Result<Annotation> {
    let ids = [time_type::IS_ADJUSTED_TO_UTC, time_type::UNIT];
    let (is_utc, unit) = read_pair(reader, ids, Reader::bool, Reader::tag)?;
    let unit = match unit {
        time_unit::MILLIS => TimeUnit::Millis,
        time_unit::MICROS => TimeUnit::Micros,
        time_unit::NANOS => TimeUnit::Nanos,
        _ => return Ok(Annotation::Unreadable),
    };
    Ok(if tag == logical_type::TIME { Annotation::Time(unit) } else { Annotation::Timestamp { unit, is_utc } })
}

/// Reads a struct of two required fields.
fn read_pair<'a, A, B>(
    reader: &mut Reader<'a>,
    [first_id, second_id]: [i16; 2],
    read_first: fn(&mut Reader<'a>) -> Result<A>,
    read_second: fn(&mut Reader<'a>) -> Result<B>,
) -> Result<(A, B)> {
    let mut first = None;
    let mut second = None;
    reader.fields(|reader, field| {
        if field == first_id {
            first = Some(read_first(reader)?);
        } else if field == second_id {
            second = Some(read_second(reader)?);
        }
        Ok(())
    })?;
    required(first.zip(second), "logicalType")
}
