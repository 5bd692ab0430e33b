//! The typed copies of statistics and partition values that `delta.checkpoint.writeStatsAsStruct` asks for.

use crate::delta::action::Add;
use crate::delta::partition::parse_value;
use crate::delta::snapshot::Snapshot;
use crate::error::Result;
use crate::json::walker::{Walker, unquote};
use crate::value::footprint::Footprint;
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Field, Schema};

pub(super) struct TypedColumns<'a> {
    snapshot: &'a Snapshot,
    /// `stats_parsed`, then `partitionValues_parsed` if the table is partitioned.
    fields: Vec<Field>,
}

impl<'a> TypedColumns<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let partitioning = snapshot.partitioning();
        let table = snapshot.schema().fields().iter().enumerate();
        let data = Schema::new(table.filter(|(at, _)| !partitioning.has(*at)).map(|(_, field)| field.clone()));
        let has_bounds = |leaf: &DataType| !leaf.is_nested() && *leaf != DataType::Binary;
        let mut stats = vec![Field::new("numRecords", DataType::Long)];
        if let Some(bounds) = leaves_as(&data, &|leaf| if has_bounds(leaf) { Some(leaf.clone()) } else { None }) {
            stats.push(Field::new("minValues", bounds.clone()));
            stats.push(Field::new("maxValues", bounds));
        }
        if let Some(counts) = leaves_as(&data, &|_| Some(DataType::Long)) {
            stats.push(Field::new("nullCount", counts));
        }
        stats.push(Field::new("tightBounds", DataType::Boolean));
        let mut fields = vec![Field::new("stats_parsed", DataType::Struct(Schema::new(stats)))];
        if partitioning.schema.check_supported().is_ok()
            && let Some(values) = leaves_as(&partitioning.schema, &|leaf| Some(leaf.clone()))
        {
            fields.push(Field::new("partitionValues_parsed", values));
        }
        TypedColumns { snapshot, fields }
    }

    /// The values that each add gets.
    pub fn nodes(&self) -> usize {
        Footprint::of(&Schema::new(self.fields.iter().cloned())).nodes
    }

    /// A checkpoint's schema with the typed fields at the end of `add`.
    pub fn extend_schema(&self, plain: &Schema) -> Schema {
        Schema::new(plain.fields().iter().map(|column| match &column.data_type {
            DataType::Struct(add) if column.name == "add" => {
                column.with_type(DataType::Struct(Schema::new(add.fields().iter().chain(&self.fields).cloned())))
            }
            _ => column.clone(),
        }))
    }

    pub fn values_of(&self, add: &Add) -> Result<Vec<Value>> {
        // Statistics are only an aid, so malformed ones count as none.
        let stats =
            add.stats.as_ref().and_then(|stats| read(&mut Walker::new(&stats.json()), &self.fields[0].data_type).ok());
        let mut values = vec![stats.unwrap_or_default()];
        if let Some(DataType::Struct(schema)) = self.fields.get(1).map(Field::data_type) {
            let partition = self.snapshot.partitioning().parse(&add.partition_values)?;
            values.push(Value::Struct(Row::new(schema, partition.into_values())?));
        }
        Ok(values)
    }

    /// Puts an add's typed values into its row, whose schema then is the `extended` one.
    pub fn extend_row(row: &mut Row, mut typed: Vec<Value>, extended: &Schema) {
        for (value, column) in row.values.iter_mut().zip(extended.fields()) {
            if let (Value::Struct(add), DataType::Struct(schema)) = (value, &column.data_type) {
                add.schema = schema.clone();
                add.values = std::mem::take(&mut add.values).into_iter().chain(typed.drain(..)).collect();
            }
        }
    }
}

/// The schema under its stored names, with each leaf given another type or left out. `None` if nothing is left.
fn leaves_as(schema: &Schema, retype: &dyn Fn(&DataType) -> Option<DataType>) -> Option<DataType> {
    let field = |field: &Field| {
        let data_type = match &field.data_type {
            DataType::Struct(inner) => leaves_as(inner, retype)?,
            DataType::Void | DataType::Unsupported(_) => return None,
            leaf => retype(leaf)?,
        };
        Some(Field::new(field.stored_name(), data_type))
    };
    let kept = Schema::new(schema.fields().iter().filter_map(field));
    if kept.fields().is_empty() { None } else { Some(DataType::Struct(kept)) }
}

fn read(walker: &mut Walker, data_type: &DataType) -> Result<Value> {
    let (DataType::Struct(schema), Some(b'{')) = (data_type, walker.peek()) else {
        let raw = walker.raw()?;
        return Ok(match (unquote(raw), data_type) {
            (Some(text), DataType::String) => Value::from(&*text),
            (None, DataType::String) => Value::Null,
            (text, _) => parse_value(text.as_deref().unwrap_or(raw), data_type).unwrap_or_default(),
        });
    };
    let fields = schema.fields();
    let mut next = 0;
    let mut values = vec![Value::Null; fields.len()];
    walker.object(&mut |key, walker| {
        // Keys mostly come in the schema's order, so the one after the last is tried first.
        let is_named = |at: &usize| fields.get(*at).is_some_and(|field| field.name == key);
        match Some(next).filter(is_named).or_else(|| schema.index_of(key).filter(is_named)) {
            Some(at) => {
                // A key that is repeated must not cost the width of its struct each time.
                if values[at].is_null() {
                    values[at] = read(walker, &fields[at].data_type)?;
                } else {
                    walker.raw()?;
                }
                next = at + 1;
            }
            None => drop(walker.raw()?),
        }
        Ok(())
    })?;
    Row::new(schema, values).map(Value::Struct)
}
