//! Writes a schema tree as the footer's list of elements.

use thrift::protocol::TType;

use super::thrift::Writer;
use crate::error::Result;
use crate::format::schema::{Annotation, Physical, Repetition, SchemaNode, TimeUnit};
use crate::format::wire::{
    converted_type, decimal_type, int_type, logical_type, repetition_type, schema_element, time_type, time_unit,
    variant_type,
};

pub(super) fn write_tree(out: &mut Writer, id: i16, root: &SchemaNode) -> Result<()> {
    out.begin_list(id, TType::Struct, count(root))?;
    write_subtree(out, root, true)
}

fn count(node: &SchemaNode) -> usize {
    1 + node.children.iter().map(count).sum::<usize>()
}

fn write_subtree(out: &mut Writer, node: &SchemaNode, is_root: bool) -> Result<()> {
    out.struct_item(|out| write_element(out, node, is_root))?;
    for child in &node.children {
        write_subtree(out, child, false)?;
    }
    Ok(())
}

fn write_element(out: &mut Writer, node: &SchemaNode, is_root: bool) -> Result<()> {
    if let Some(physical) = node.physical {
        out.i32(schema_element::TYPE, physical.code())?;
    }
    if let Some(Physical::Fixed(width)) = node.physical {
        out.i32(schema_element::TYPE_LENGTH, width.into())?;
    }
    if !is_root {
        let code = match node.repetition {
            Repetition::Required => repetition_type::REQUIRED,
            Repetition::Optional => repetition_type::OPTIONAL,
            Repetition::Repeated => repetition_type::REPEATED,
        };
        out.i32(schema_element::REPETITION_TYPE, code)?;
    }
    out.binary(schema_element::NAME, node.name.as_bytes())?;
    if node.physical.is_none() {
        out.i32(schema_element::NUM_CHILDREN, node.children.len() as i64)?;
    }
    // The converted type is written beside the logical one, since old readers know no other.
    if let Some(code) = converted_code(node.annotation) {
        out.i32(schema_element::CONVERTED_TYPE, code)?;
    }
    if let Annotation::Decimal { precision, scale } = node.annotation {
        out.i32(schema_element::SCALE, scale)?;
        out.i32(schema_element::PRECISION, precision)?;
    }
    if let Some(id) = node.id {
        out.i32(schema_element::FIELD_ID, id.into())?;
    }
    match node.annotation {
        Annotation::None | Annotation::Other | Annotation::Unreadable => Ok(()),
        annotation => out.structure(schema_element::LOGICAL_TYPE, |out| write_logical_type(out, annotation)),
    }
}

fn converted_code(annotation: Annotation) -> Option<i64> {
    Some(match annotation {
        Annotation::String => converted_type::UTF8,
        Annotation::Map => converted_type::MAP,
        Annotation::List => converted_type::LIST,
        Annotation::Decimal { .. } => converted_type::DECIMAL,
        Annotation::Date => converted_type::DATE,
        Annotation::Time(TimeUnit::Micros) => converted_type::TIME_MICROS,
        Annotation::Timestamp { unit: TimeUnit::Micros, .. } => converted_type::TIMESTAMP_MICROS,
        Annotation::Integer { bits: 8, is_signed: true } => converted_type::INT_8,
        Annotation::Integer { bits: 16, is_signed: true } => converted_type::INT_16,
        _ => return None,
    })
}

fn write_time_type(out: &mut Writer, is_utc: bool, unit: TimeUnit) -> Result<()> {
    let unit = match unit {
        TimeUnit::Millis => time_unit::MILLIS,
        TimeUnit::Micros => time_unit::MICROS,
        TimeUnit::Nanos => time_unit::NANOS,
    };
    out.bool(time_type::IS_ADJUSTED_TO_UTC, is_utc)?;
    out.structure(time_type::UNIT, |out| out.tag(unit))
}

fn write_logical_type(out: &mut Writer, annotation: Annotation) -> Result<()> {
    match annotation {
        Annotation::String => out.tag(logical_type::STRING),
        Annotation::Map => out.tag(logical_type::MAP),
        Annotation::List => out.tag(logical_type::LIST),
        Annotation::Decimal { precision, scale } => out.structure(logical_type::DECIMAL, |out| {
            out.i32(decimal_type::SCALE, scale)?;
            out.i32(decimal_type::PRECISION, precision)
        }),
        Annotation::Date => out.tag(logical_type::DATE),
        Annotation::Time(unit) => out.structure(logical_type::TIME, |out| write_time_type(out, false, unit)),
        Annotation::Timestamp { unit, is_utc } => {
            out.structure(logical_type::TIMESTAMP, |out| write_time_type(out, is_utc, unit))
        }
        Annotation::Integer { bits, is_signed } => out.structure(logical_type::INTEGER, |out| {
            out.i8(int_type::BIT_WIDTH, bits as i8)?;
            out.bool(int_type::IS_SIGNED, is_signed)
        }),
        Annotation::AlwaysNull => out.tag(logical_type::UNKNOWN),
        Annotation::Uuid => out.tag(logical_type::UUID),
        Annotation::Float16 => out.tag(logical_type::FLOAT16),
        Annotation::Variant => {
            out.structure(logical_type::VARIANT, |out| out.i8(variant_type::SPECIFICATION_VERSION, 1))
        }
        Annotation::None | Annotation::Other | Annotation::Unreadable => Ok(()),
    }
}
