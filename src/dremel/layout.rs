//! How a schema is stored: its Parquet tree, and the way from a column down to each leaf.

use std::sync::Arc;

use crate::base::budget::{Budget, Charge};
use crate::base::limits::Limit;
use crate::error::{Result, bail};
use crate::format::schema::{Annotation, LeafColumn, Physical, Repetition, SchemaNode, TimeUnit};
use crate::value::decimal::power_of_ten;
use crate::value::fields::short_path;
use crate::value::footprint::Footprint;
use crate::value::types::{DataType, Field, Schema};

pub(crate) struct Layout {
    pub root: SchemaNode,
    pub leaves: Vec<LeafPath>,
    _charge: Charge,
}

#[derive(Clone, Debug)]
pub(crate) struct LeafPath {
    pub steps: Vec<Step>,
    pub column: LeafColumn,
    pub annotation: Annotation,
    pub data_type: DataType,
    pub is_in_variant: bool,
}

/// One node on the way to a leaf.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// The position among the parent's columns: a field, a list's items, or a map's keys or values.
    pub child: usize,
    /// The parent is a list or a map.
    pub is_repeated: bool,
    pub is_nullable: bool,
    /// The name that users know. The leaves below the node share it.
    pub name: Arc<str>,
}

/// Whether a void field gets a leaf of nulls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Voids {
    Store,
    Omit,
}

impl Layout {
    pub fn new(schema: &Schema, voids: Voids, budget: &Budget) -> Result<Layout> {
        Walk {
            budget,
            charge: Charge::new(budget),
            voids,
            annotates_variants: true,
            steps: Vec::new(),
            leaves: Vec::new(),
        }
        .layout(schema)
    }

    /// For the data files of a table, whose own schema says which columns are void and which are variants.
    pub fn for_table(schema: &Schema, budget: &Budget) -> Result<Layout> {
        Walk {
            budget,
            charge: Charge::new(budget),
            voids: Voids::Omit,
            annotates_variants: false,
            steps: Vec::new(),
            leaves: Vec::new(),
        }
        .layout(schema)
    }
}

/// The dotted name of the node that the steps lead to.
pub(crate) fn path_name(steps: &[Step]) -> String {
    short_path(&steps.iter().map(|step| &*step.name).collect::<Vec<_>>())
}

fn group(name: &str, repetition: Repetition, annotation: Annotation, children: Vec<SchemaNode>) -> SchemaNode {
    SchemaNode { name: name.to_owned(), id: None, repetition, annotation, physical: None, children }
}

struct Walk<'a> {
    budget: &'a Budget,
    charge: Charge,
    voids: Voids,
    /// The Parquet library of Spark 4.0 cannot open a file that has the annotation.
    annotates_variants: bool,
    steps: Vec<Step>,
    leaves: Vec<LeafPath>,
}

impl Walk<'_> {
    fn layout(mut self, schema: &Schema) -> Result<Layout> {
        schema.check_supported()?;
        // A footer spells out the path of every leaf. If there is no room for that, no row need be encoded.
        drop(self.budget.charge(Footprint::of(schema).path_bytes)?);
        let root = group("schema", Repetition::Required, Annotation::None, self.fields(schema.fields(), false)?);
        Ok(Layout { root, leaves: self.leaves, _charge: self.charge })
    }

    fn fields(&mut self, fields: &[Field], is_repeated: bool) -> Result<Vec<SchemaNode>> {
        self.budget.check(Limit::Depth, self.steps.len() as u64)?;
        match fields {
            [] if self.steps.is_empty() => bail!(InvalidInput, "a Parquet file needs at least one column"),
            [] => bail!(
                InvalidInput,
                "column `{}` is a struct with no fields, which Parquet cannot hold",
                path_name(&self.steps)
            ),
            _ => {}
        }
        let mut nodes = Vec::new();
        for (child, field) in fields.iter().enumerate() {
            if self.voids == Voids::Omit && field.data_type == DataType::Void {
                continue;
            }
            // A list or a map has a second node, and each writer has a copy of the tree.
            self.charge.grow(4 * size_of::<SchemaNode>() + field.name.len() + 2 * field.stored_name().len())?;
            self.steps.push(Step { child, is_repeated, is_nullable: field.nullable, name: field.name.as_str().into() });
            nodes.push(self.node(field)?);
            self.steps.pop();
        }
        Ok(nodes)
    }

    fn node(&mut self, field: &Field) -> Result<SchemaNode> {
        let part = |name: &str, data_type: &DataType, nullable: bool| Field {
            nullable,
            ..Field::new(name, data_type.clone())
        };
        let repeated = |name: &str, children| vec![group(name, Repetition::Repeated, Annotation::None, children)];
        let (physical, annotation, children) = match &field.data_type {
            DataType::Struct(schema) => (None, Annotation::None, self.fields(schema.fields(), false)?),
            DataType::Variant => {
                let parts = ["metadata", "value"].map(|name| part(name, &DataType::Binary, false));
                let first_leaf = self.leaves.len();
                let mut children = self.fields(&parts, false)?;
                self.leaves[first_leaf..].iter_mut().for_each(|leaf| leaf.is_in_variant = true);
                if self.annotates_variants {
                    (None, Annotation::Variant, children)
                } else {
                    // Spark 4.0's row reader takes the parts by position, with the value first.
                    children.reverse();
                    self.leaves[first_leaf..].reverse();
                    (None, Annotation::None, children)
                }
            }
            DataType::Array { element, contains_null } => (
                None,
                Annotation::List,
                repeated("list", self.fields(&[part("element", element, *contains_null)], true)?),
            ),
            DataType::Map { key, value, value_contains_null } => {
                let parts = [part("key", key, false), part("value", value, *value_contains_null)];
                (None, Annotation::Map, repeated("key_value", self.fields(&parts, true)?))
            }
            scalar => {
                let (physical, annotation) = storage_of(scalar);
                self.add_leaf(physical, annotation, scalar)?;
                (Some(physical), annotation, Vec::new())
            }
        };
        let repetition = if field.nullable { Repetition::Optional } else { Repetition::Required };
        Ok(SchemaNode { id: field.stored_id, physical, ..group(field.stored_name(), repetition, annotation, children) })
    }

    fn add_leaf(&mut self, physical: Physical, annotation: Annotation, data_type: &DataType) -> Result<()> {
        let max_rep = self.steps.iter().filter(|step| step.is_repeated).count() as u8;
        let max_def = max_rep + self.steps.iter().filter(|step| step.is_nullable).count() as u8;
        let column = LeafColumn { physical, max_def, max_rep };
        self.charge.grow(2 * size_of::<LeafPath>() + size_of_val(&self.steps[..]))?;
        self.leaves.push(LeafPath {
            steps: self.steps.clone(),
            column,
            annotation,
            data_type: data_type.clone(),
            is_in_variant: false,
        });
        self.budget.check(Limit::Columns, self.leaves.len() as u64)
    }
}

fn storage_of(scalar: &DataType) -> (Physical, Annotation) {
    let timestamp = |unit, is_utc| (Physical::Int64, Annotation::Timestamp { unit, is_utc });
    match *scalar {
        DataType::Boolean => (Physical::Boolean, Annotation::None),
        DataType::Byte => (Physical::Int32, Annotation::Integer { bits: 8, is_signed: true }),
        DataType::Short => (Physical::Int32, Annotation::Integer { bits: 16, is_signed: true }),
        DataType::Integer => (Physical::Int32, Annotation::None),
        DataType::Long => (Physical::Int64, Annotation::None),
        DataType::Float => (Physical::Float, Annotation::None),
        DataType::Double => (Physical::Double, Annotation::None),
        DataType::Decimal { precision, scale } => {
            let physical = match precision {
                ..=9 => Physical::Int32,
                10..=18 => Physical::Int64,
                // The bits of the largest value, and one for the sign.
                _ => Physical::Fixed(power_of_ten(precision).map_or(16, |bound| (bound.ilog2() + 2).div_ceil(8))),
            };
            (physical, Annotation::Decimal { precision: precision.into(), scale: scale.into() })
        }
        DataType::String => (Physical::ByteArray, Annotation::String),
        DataType::Binary => (Physical::ByteArray, Annotation::None),
        DataType::Date => (Physical::Int32, Annotation::Date),
        DataType::Timestamp => timestamp(TimeUnit::Micros, true),
        DataType::TimestampNtz => timestamp(TimeUnit::Micros, false),
        DataType::TimestampNanos => timestamp(TimeUnit::Nanos, true),
        DataType::TimestampNtzNanos => timestamp(TimeUnit::Nanos, false),
        DataType::Time => (Physical::Int64, Annotation::Time(TimeUnit::Nanos)),
        _ => (Physical::Int32, Annotation::AlwaysNull),
    }
}
