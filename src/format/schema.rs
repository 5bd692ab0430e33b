//! A file's schema as it is stored: a tree of groups and leaves.

use std::fmt::{self, Display};

use super::thrift::{Reader, required};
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

    /// No values, of the kind that this type decodes to.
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
            Physical::Boolean => 0,
            Physical::Int32 => 1,
            Physical::Int64 => 2,
            Physical::Int96 => 3,
            Physical::Float => 4,
            Physical::Double => 5,
            Physical::ByteArray => 6,
            Physical::Fixed(_) => 7,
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
    /// One that is read as its physical type, and whose sort order is unknown: BSON, intervals, geometry, and the new.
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
            // The tree is held again as types and as shapes.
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
            // A list takes two levels here for one in a type.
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
    let mut repetition = 0;
    let mut children = 0;
    let mut scale = 0;
    let mut precision = 0;
    reader.fields(|reader, field| {
        match field {
            1 => physical = Some(reader.integer()?),
            2 => width = reader.optional(Reader::integer)?.unwrap_or(0),
            3 => repetition = reader.integer()?,
            4 => name = Some(reader.binary()?),
            5 => children = reader.known_size()?.unwrap_or(0),
            6 => converted = reader.optional(Reader::integer)?,
            // No decimal has this scale, so one that needs the field is refused.
            7 => scale = reader.optional(Reader::integer)?.unwrap_or(-1),
            8 => precision = reader.optional(Reader::integer)?.unwrap_or(0),
            9 => id = reader.optional(Reader::integer)?.and_then(|id| i32::try_from(id).ok()),
            10 => logical = reader.optional(read_logical_type)?.flatten(),
            _ => {}
        }
        Ok(())
    })?;
    let name = str::from_utf8(required(name, "name")?).map_err(|_| error!(Corrupt, "a column's name is not UTF-8"))?;
    let repetition = match repetition {
        0 => Repetition::Required,
        1 => Repetition::Optional,
        2 => Repetition::Repeated,
        other => bail!(Corrupt, "column `{name}` has the unknown repetition {other}"),
    };
    let converted = converted.map(|code| converted_type(code, precision, scale));
    // A type too new for this reader may have an older equivalent.
    let mut annotation =
        logical.filter(|known| *known != Annotation::Other).or(converted).or(logical).unwrap_or(Annotation::None);
    let physical = physical.filter(|_| children == 0).map(|code| Physical::from_code(code, width));
    if physical == Some(None) {
        annotation = Annotation::Unreadable;
    }
    let physical = physical.map(|known| known.unwrap_or(Physical::ByteArray));
    Ok((SchemaNode { name: name.to_owned(), id, repetition, annotation, physical, children: Vec::new() }, children))
}

fn converted_type(code: i64, precision: i64, scale: i64) -> Annotation {
    match code {
        0 | 4 | 19 => Annotation::String,
        1 | 2 => Annotation::Map,
        3 => Annotation::List,
        5 => Annotation::Decimal { precision, scale },
        6 => Annotation::Date,
        7 => Annotation::Time(TimeUnit::Millis),
        8 => Annotation::Time(TimeUnit::Micros),
        9 => Annotation::Timestamp { unit: TimeUnit::Millis, is_utc: true },
        10 => Annotation::Timestamp { unit: TimeUnit::Micros, is_utc: true },
        11..=14 => Annotation::Integer { bits: 8 << (code - 11), is_signed: false },
        15..=18 => Annotation::Integer { bits: 8 << (code - 15), is_signed: true },
        _ => Annotation::Other,
    }
}

fn read_logical_type(reader: &mut Reader) -> Result<Option<Annotation>> {
    let mut annotation = None;
    reader.fields(|reader, tag| {
        annotation = Some(match tag {
            1 | 4 | 12 => Annotation::String,
            2 => Annotation::Map,
            3 => Annotation::List,
            5 => {
                let (scale, precision) = read_pair(reader, Reader::integer, Reader::integer)?;
                Annotation::Decimal { precision, scale }
            }
            6 => Annotation::Date,
            7 | 8 => {
                let (is_utc, unit) = read_pair(reader, Reader::bool, Reader::tag)?;
                let of_unit =
                    |unit| if tag == 7 { Annotation::Time(unit) } else { Annotation::Timestamp { unit, is_utc } };
                match unit {
                    1 => of_unit(TimeUnit::Millis),
                    2 => of_unit(TimeUnit::Micros),
                    3 => of_unit(TimeUnit::Nanos),
                    _ => Annotation::Unreadable,
                }
            }
            10 => {
                let (bits, is_signed) = read_pair(reader, Reader::integer, Reader::bool)?;
                Annotation::Integer { bits, is_signed }
            }
            11 => Annotation::AlwaysNull,
            14 => Annotation::Uuid,
            15 => Annotation::Float16,
            16 => Annotation::Variant,
            _ => Annotation::Other,
        });
        Ok(())
    })?;
    Ok(annotation)
}

/// A struct of two required fields.
fn read_pair<'a, A, B>(
    reader: &mut Reader<'a>,
    read_first: fn(&mut Reader<'a>) -> Result<A>,
    read_second: fn(&mut Reader<'a>) -> Result<B>,
) -> Result<(A, B)> {
    let mut first = None;
    let mut second = None;
    reader.fields(|reader, field| {
        match field {
            1 => first = Some(read_first(reader)?),
            2 => second = Some(read_second(reader)?),
            _ => {}
        }
        Ok(())
    })?;
    required(first.zip(second), "logicalType")
}
