//! What picodelta accepts and Spark refuses. The write that brings it about says so, and so does `verify`.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Definition;
use super::columns::{any_field, metadata_text, names_at, split_list, unwraps_to};
use super::settings::{INDEXED_COLUMNS, SYMLINK_MANIFESTS};
use crate::base::budget::Budget;
use crate::delta::properties::Mapping;
use crate::error::{Printable, Result, excerpt};
use crate::expr::{Expr, parse_path};
use crate::value::batch::Batch;
use crate::value::column::NULL;
use crate::value::fields::{GENERATION, IDENTITY_START, for_each_field, short_path};
use crate::value::types::{DataType, Field, Schema};

/// Gives the names of the columns that a caveat is about.
type Finder = fn(&Definition) -> Vec<String>;

const CAVEATS: &[(&str, Finder)] = &[
    (
        "Spark accepts a column name with a space or one of ,;{}()= only with the property delta.columnMapping.mode=name",
        odd_names,
    ),
    (
        "Spark refuses to define NOT NULL inside an array or a map, and does not enforce it there",
        required_in_collections,
    ),
    ("Spark refuses a generated column that is a variant", generated_variants),
    ("Spark refuses a column that is generated from the current time", generated_times),
    (
        "Spark refuses a generated column that calls try_element_at, parse_json, unix_millis, unix_micros, timestamp_seconds, timestamp_millis or timestamp_micros",
        generated_by_barred_functions,
    ),
    ("Spark refuses to partition a table by an identity column", identity_partitions),
    (
        "Spark refuses a delta.dataSkippingStatsColumns that names a column twice, a partition column, a missing one, or one of a type without bounds",
        unfit_indexed_columns,
    ),
];
/// Our functions that Delta's `AllowedUserProvidedExpressions` lacks, and that no allowed ones can spell.
const BARRED_FUNCTIONS: &str = "try_element_at parse_json unix_millis unix_micros timestamp_seconds timestamp_millis \
    timestamp_micros unix_seconds unix_date date_from_unix_date convert_timezone dayname monthname try_to_timestamp \
    try_to_date try_add try_subtract try_multiply try_divide try_mod width_bucket sec csc bit_get getbit btrim ilike \
    split_part regexp_extract_all regexp_substr regexp_count regexp_instr get array_insert array_append array_prepend array_compact \
    map_contains_key equal_null nullifzero zeroifnull variant_get try_variant_get try_parse_json is_variant_null \
    transform filter exists forall aggregate reduce zip_with array_sort transform_keys transform_values map_filter \
    map_zip_with";
const NULL_STRUCT: &str = "Spark refuses to write or rewrite a row in which a struct with a NOT NULL field is null";
const STALE_MANIFESTS: &str = "picodelta does not update symlink manifests, so their readers see stale rows until Spark runs GENERATE symlink_format_manifest";
/// How many columns one note names.
const EXAMPLES: usize = 3;

impl Definition {
    /// The caveats that hold now and did not hold `before`; without that, all of them.
    pub fn caveats(&self, before: Option<&Definition>, changes_files: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if before != Some(self) {
            for (text, find) in CAVEATS {
                let known: HashSet<String> = before.map(find).unwrap_or_default().into_iter().collect();
                notes.extend(note(text, find(self).iter().filter(|name| !known.contains(*name))));
            }
        }
        let has_manifests = |definition: &Definition| definition.properties.get(&SYMLINK_MANIFESTS).unwrap_or(false);
        if has_manifests(self) && (changes_files || !before.is_some_and(has_manifests)) {
            notes.push(STALE_MANIFESTS.to_owned());
        }
        notes
    }
}

fn note<'a>(text: &str, names: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut shown: Vec<String> =
        names.take(EXAMPLES + 1).map(|name| format!("`{}`", Printable(&excerpt(name)))).collect();
    if let Some(last) = shown.get_mut(EXAMPLES) {
        "...".clone_into(last);
    }
    if shown.is_empty() { None } else { Some(format!("{text}: {}", shown.join(", "))) }
}

fn fields_where(definition: &Definition, test: &dyn Fn(&Field) -> bool) -> Vec<String> {
    let mut names = Vec::new();
    let _ = for_each_field(&definition.schema, &mut |path, field| {
        if test(field) {
            names.push(short_path(path));
        }
        Ok(())
    });
    names
}

fn odd_names(definition: &Definition) -> Vec<String> {
    if !matches!(definition.mapping(), Ok(Mapping::None)) {
        return Vec::new();
    }
    fields_where(definition, &|field| field.name.contains(|c| " ,;{}()\n\t=".contains(c)))
}

fn required_in_collections(definition: &Definition) -> Vec<String> {
    let has_required =
        |part: &DataType| matches!(part, DataType::Struct(inner) if any_field(inner, |field| !field.nullable));
    fields_where(definition, &|field| {
        matches!(field.data_type, DataType::Array { .. } | DataType::Map { .. })
            && unwraps_to(&field.data_type, &has_required)
    })
}

fn generated_variants(definition: &Definition) -> Vec<String> {
    fields_where(definition, &|field| field.data_type == DataType::Variant && field.metadata.contains_key(GENERATION))
}

fn generated_times(definition: &Definition) -> Vec<String> {
    let reads_clock = |text: String| text.parse::<Expr>().is_ok_and(|expr| expr.reads_clock());
    fields_where(definition, &|field| metadata_text(field, GENERATION).is_some_and(reads_clock))
}

fn generated_by_barred_functions(definition: &Definition) -> Vec<String> {
    let barred: Vec<&str> = BARRED_FUNCTIONS.split(' ').collect();
    let is_barred = |text: String| text.parse::<Expr>().is_ok_and(|expr| expr.calls_any(&barred));
    // A variant has a note of its own.
    fields_where(definition, &|field| {
        field.data_type != DataType::Variant && metadata_text(field, GENERATION).is_some_and(is_barred)
    })
}

fn identity_partitions(definition: &Definition) -> Vec<String> {
    let columns = definition.partition_columns.iter().filter_map(|name| definition.schema.index_of(name));
    let fields = columns.map(|position| &definition.schema.fields()[position]);
    fields.filter(|field| field.metadata.contains_key(IDENTITY_START)).map(|field| excerpt(&field.name)).collect()
}

fn unfit_indexed_columns(definition: &Definition) -> Vec<String> {
    /// A note shows only a few, and the rest serve to tell which are new.
    const MOST: usize = 1000;
    let Some(list) = definition.properties.0.get(INDEXED_COLUMNS) else { return Vec::new() };
    let Ok(partitioning) = definition.partitioning() else { return Vec::new() };
    let schema = &definition.schema;
    let path_of = |name: &str| schema.positions_of(&parse_path(name).ok()?);
    let mut listed = HashSet::new();
    for path in split_list(list).filter_map(path_of) {
        listed.insert(path);
    }
    let has_bounds = |position: usize| {
        use DataType::{Array, Binary, Boolean, Map, Void};
        let data_type = &schema.fields()[position].data_type;
        !matches!(data_type, Array { .. } | Binary | Boolean | Map { .. } | Void) && !partitioning.has(position)
    };
    let mut met = HashSet::new();
    let is_unfit = |name: &&str| {
        let Some(path) = path_of(name) else { return true };
        // Inside a struct, Spark is content to count nulls.
        let lacks_bounds = matches!(path[..], [top] if !has_bounds(top));
        lacks_bounds || (1..path.len()).any(|parents| listed.contains(&path[..parents])) || !met.insert(path)
    };
    split_list(list).filter(is_unfit).take(MOST).map(excerpt).collect()
}

/// Watches rows for a null struct that has a NOT NULL field, which Spark counts as a violation.
pub(crate) struct NullStructs(Vec<Watched>);

struct Watched {
    path: Vec<usize>,
    name: String,
    was_null: AtomicBool,
}

impl NullStructs {
    pub fn new(schema: &Schema) -> Self {
        let mut watched = NullStructs(Vec::new());
        watched.add_structs(schema, schema, &[]);
        watched
    }

    /// Returns whether the struct has a NOT NULL field, of its own or in a struct inside it.
    fn add_structs(&mut self, table: &Schema, schema: &Schema, above: &[usize]) -> bool {
        let mut has_required = false;
        for (position, field) in schema.fields().iter().enumerate() {
            has_required |= !field.nullable;
            let DataType::Struct(inner) = &field.data_type else { continue };
            let path = [above, &[position]].concat();
            if self.add_structs(table, inner, &path) {
                has_required = true;
                let name = short_path(&names_at(table, &path));
                self.0.push(Watched { path, name, was_null: AtomicBool::new(false) });
            }
        }
        has_required
    }

    pub fn watch(&self, rows: &Batch, budget: &Budget) -> Result<()> {
        for watched in self.0.iter().filter(|watched| !watched.was_null.load(Relaxed)) {
            let column = rows.column_at(&watched.path, budget)?;
            if (0..column.len()).any(|row| column.keys.get(row) == NULL) {
                watched.was_null.store(true, Relaxed);
            }
        }
        Ok(())
    }

    /// The note for a column that is being added, and so is null in every row so far.
    pub fn note_if_null(&self) -> Option<String> {
        note(NULL_STRUCT, self.0.iter().map(|watched| &watched.name))
    }

    pub fn note(&self) -> Option<String> {
        note(NULL_STRUCT, self.0.iter().filter(|watched| watched.was_null.load(Relaxed)).map(|watched| &watched.name))
    }
}
