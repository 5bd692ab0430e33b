//! Writes a schema tree as the footer's list of elements.

use thrift::protocol::TType;

use super::thrift::Writer;
use crate::error::Result;
use crate::format::schema::{Annotation, Physical, SchemaNode, TimeUnit};

pub(super) fn write_tree(out: &mut Writer, id: i16, root: &SchemaNode) -> Result<()> {
    out.begin_list(id, TType::Struct, count(root))?;
    write_subtree(out, root, true)
}

fn count(node: &SchemaNode) -> usize {
    1 + node.children.iter().map(count).sum::<usize>()
}

fn write_subtree(out: &mut Writer, node: &SchemaNode, is_root: bool) -> Result<()> {
    out.struct_item(|out| {
        node.physical.map_or(Ok(()), |physical| out.i32(1, physical.code()))?;
        if let Some(Physical::Fixed(width)) = node.physical {
            out.i32(2, width.into())?;
        }
        if !is_root {
            out.i32(3, node.repetition as i64)?;
        }
        out.binary(4, node.name.as_bytes())?;
        if node.physical.is_none() {
            out.i32(5, node.children.len() as i64)?;
        }
        // Old readers know only the converted type.
        converted_type(node.annotation).map_or(Ok(()), |code| out.i32(6, code))?;
        if let Annotation::Decimal { precision, scale } = node.annotation {
            out.i32(7, scale)?;
            out.i32(8, precision)?;
        }
        node.id.map_or(Ok(()), |id| out.i32(9, id.into()))?;
        match node.annotation {
            Annotation::None | Annotation::Other | Annotation::Unreadable => Ok(()),
            annotation => out.structure(10, |out| write_logical_type(out, annotation)),
        }
    })?;
    node.children.iter().try_for_each(|child| write_subtree(out, child, false))
}

fn converted_type(annotation: Annotation) -> Option<i64> {
    Some(match annotation {
        Annotation::String => 0,
        Annotation::Map => 1,
        Annotation::List => 3,
        Annotation::Decimal { .. } => 5,
        Annotation::Date => 6,
        Annotation::Time(TimeUnit::Micros) => 8,
        Annotation::Timestamp { unit: TimeUnit::Micros, .. } => 10,
        Annotation::Integer { bits: 8, is_signed: true } => 15,
        Annotation::Integer { bits: 16, is_signed: true } => 16,
        _ => return None,
    })
}

fn write_logical_type(out: &mut Writer, annotation: Annotation) -> Result<()> {
    let time = |out: &mut Writer, tag: i16, is_utc: bool, unit: TimeUnit| {
        out.structure(tag, |out| {
            out.bool(1, is_utc)?;
            out.structure(2, |out| out.tag(unit as i16 + 1))
        })
    };
    match annotation {
        Annotation::String => out.tag(1),
        Annotation::Map => out.tag(2),
        Annotation::List => out.tag(3),
        Annotation::Decimal { precision, scale } => {
            out.structure(5, |out| out.i32(1, scale).and_then(|()| out.i32(2, precision)))
        }
        Annotation::Date => out.tag(6),
        Annotation::Time(unit) => time(out, 7, false, unit),
        Annotation::Timestamp { unit, is_utc } => time(out, 8, is_utc, unit),
        Annotation::Integer { bits, is_signed } => {
            out.structure(10, |out| out.i8(1, bits as i8).and_then(|()| out.bool(2, is_signed)))
        }
        Annotation::AlwaysNull => out.tag(11),
        Annotation::Uuid => out.tag(14),
        Annotation::Float16 => out.tag(15),
        Annotation::Variant => out.structure(16, |out| out.i8(1, 1)),
        Annotation::None | Annotation::Other | Annotation::Unreadable => Ok(()),
    }
}
