//! Ways in which a small table can ask for much memory.

#![allow(dead_code, reason = "each of its users needs a part")]

use serde_json::{Map, Value as Json, json};

use crate::craft::{BYTE_ARRAY, Craft, INT32, REPEATED, REQUIRED, RLE_DICTIONARY, length_prefixed, runs};
use crate::design::{Design, field, struct_of};

const GENERATION: &str = "delta.generationExpression";

pub struct Excess {
    pub name: &'static str,
    /// A size at which the table stays small, and a careless operation takes some megabytes.
    pub size: usize,
    pub apply: fn(&mut Design, usize),
}

macro_rules! excesses {
    ($($apply:ident: $size:literal,)*) => {
        pub const EXCESSES: &[Excess] = &[$(Excess { name: stringify!($apply), size: $size, apply: $apply }),*];
    };
}

excesses! {
    long_name: 100_000,
    long_name_above_many_leaves: 100,
    deep_nesting: 50,
    many_columns: 500,
    many_columns_with_values: 100,
    much_column_metadata: 3000,
    many_properties: 4000,
    long_description: 300_000,
    many_features: 4000,
    many_constraints: 200,
    long_constraint: 2000,
    constraint_that_computes_text: 100,
    constraint_that_parses_json: 30_000,
    large_generated_values: 100,
    large_defaults: 20,
    long_list_of_statistics_columns: 10_000,
    long_statistics: 100_000,
    statistics_of_many_columns_in_many_files: 100,
    long_partition_value: 20_000,
    many_partition_columns: 100,
    many_files: 1000,
    many_removed_files: 500,
    many_tags: 2000,
    many_applications_and_domains: 1000,
    many_unknown_actions: 3000,
    long_history: 100,
    long_list: 200_000,
    long_value_in_many_rows: 100,
    long_value_in_many_properties: 100,
    long_value_in_many_tags: 100,
}

fn leaves(prefix: &str, count: usize) -> Vec<Json> {
    (0..count).map(|n| field(&format!("{prefix}{n}"), "long")).collect()
}

/// An object of short keys and empty texts.
fn entries(count: usize) -> Map<String, Json> {
    (0..count).map(|n| (format!("{n:x}"), "".into())).collect()
}

fn long_name(design: &mut Design, len: usize) {
    design.columns.push(field(&design.text(len), "string"));
}

fn long_name_above_many_leaves(design: &mut Design, count: usize) {
    let name = design.text(400 * count) + "g";
    design.columns.push(field(&name, struct_of(leaves("l", count))));
}

fn deep_nesting(design: &mut Design, depth: usize) {
    let name = design.text(10 * depth);
    let mut data_type = struct_of(leaves("l", depth));
    for level in 0..depth {
        data_type = match level % 8 {
            6 => json!({ "type": "array", "elementType": data_type, "containsNull": true }),
            7 => json!({ "type": "map", "keyType": "string", "valueType": data_type, "valueContainsNull": true }),
            _ => struct_of(vec![field(&name, data_type)]),
        };
    }
    design.columns.push(field("deep", data_type));
}

fn many_columns(design: &mut Design, count: usize) {
    design.columns.extend(leaves("c", count));
    design.set_property("delta.dataSkippingNumIndexedCols", "-1");
}

fn many_columns_with_values(design: &mut Design, count: usize) {
    design.columns.extend(leaves("v", count));
    design.values.extend((0..count).map(|n| (format!("v{n}"), n.into())));
}

fn much_column_metadata(design: &mut Design, count: usize) {
    let mut column = field("noted", "long");
    column["metadata"] = entries(count).into();
    design.columns.push(column);
}

fn many_properties(design: &mut Design, count: usize) {
    design.properties.extend(entries(count));
}

fn long_description(design: &mut Design, len: usize) {
    design.description = design.text(len / 2);
    design.set_property("comment", &design.text(len / 2));
}

fn many_features(design: &mut Design, count: usize) {
    design.writer_features.extend(std::iter::repeat_n("appendOnly".to_owned(), count));
}

fn many_constraints(design: &mut Design, count: usize) {
    for n in 0..count {
        design.set_property(&format!("delta.constraints.c{n}"), &format!("s <> repeat('a', {})", 50 * count));
    }
}

fn long_constraint(design: &mut Design, terms: usize) {
    design.set_property("delta.constraints.long", &("id=0 OR ".repeat(terms) + "true"));
}

fn constraint_that_computes_text(design: &mut Design, rows: usize) {
    design.rows = rows;
    design.set_property("delta.constraints.text", &format!("repeat('a', {} + id) <> s", 400 * rows));
}

fn constraint_that_parses_json(design: &mut Design, items: usize) {
    let condition = format!("id > 0 OR parse_json(concat('[', repeat('1,', {items} + id), '1]')) IS NOT NULL");
    design.set_property("delta.constraints.json", &condition);
}

fn large_generated_values(design: &mut Design, rows: usize) {
    design.rows = rows;
    design.add_column_with("generated", "string", GENERATION, format!("repeat('a', {} + id % 2)", 200 * rows));
}

fn large_defaults(design: &mut Design, count: usize) {
    let default = format!("repeat('a', {})", 2000 * count);
    for n in 0..count {
        design.add_column_with(&format!("d{n}"), "string", "CURRENT_DEFAULT", default.as_str());
    }
}

fn long_list_of_statistics_columns(design: &mut Design, count: usize) {
    design.set_property("delta.dataSkippingStatsColumns", &vec!["s"; count].join(","));
}

fn long_statistics(design: &mut Design, len: usize) {
    let stats =
        json!({ "minValues": { "s": "" }, "maxValues": { "s": design.text(len) }, "nullCount": entries(len / 100) });
    design.add_members.insert("stats".to_owned(), stats.to_string().into());
}

fn statistics_of_many_columns_in_many_files(design: &mut Design, count: usize) {
    design.columns.extend(leaves("t", 2 * count));
    design.set_property("delta.checkpoint.writeStatsAsStruct", "true");
    design.set_property("delta.dataSkippingNumIndexedCols", "-1");
    design.add_members.insert("stats".to_owned(), r#"{"numRecords":4,"minValues":{"t1":1}}"#.into());
    design.absent_files += count;
}

fn long_partition_value(design: &mut Design, len: usize) {
    design.rows = len.div_ceil(200);
    design.partition_by("long", &design.text(len));
}

fn many_partition_columns(design: &mut Design, count: usize) {
    for n in 0..count {
        design.partition_by(&format!("p{n}"), "");
    }
    design.absent_files += count / 4;
}

fn many_files(design: &mut Design, count: usize) {
    design.absent_files += count;
}

fn many_removed_files(design: &mut Design, count: usize) {
    design.absent_files += count;
    design.removes_absent_files = true;
}

fn many_tags(design: &mut Design, count: usize) {
    design.add_members.insert("tags".to_owned(), entries(count).into());
}

fn many_applications_and_domains(design: &mut Design, count: usize) {
    for n in 0..count {
        design.actions.push(json!({ "txn": { "appId": n.to_string(), "version": 1 } }));
        let domain = json!({ "domain": n.to_string(), "configuration": "{}", "removed": false });
        design.later_actions.push(json!({ "domainMetadata": domain }));
    }
}

fn many_unknown_actions(design: &mut Design, count: usize) {
    design.actions.extend((0..count).map(|n| json!({ format!("u{n}"): {} })));
}

fn long_history(design: &mut Design, count: usize) {
    design.empty_commits += count;
    design.parameters = entries(count.min(100));
}

/// One row whose list is a single run of a dictionary's entry.
fn long_list(design: &mut Design, len: usize) {
    let len = len as u64 + 1;
    let repetitions = length_prefixed(&runs(&[(1, 0), (len - 1, 1)]));
    let definitions = length_prefixed(&runs(&[(len, 1)]));
    let page = [repetitions, definitions, vec![1], runs(&[(len, 0)])].concat();
    let file = Craft::new(INT32, REPEATED, 1).dictionary(1, &[0; 4]).data(len as i64, RLE_DICTIONARY, &page);
    design.crafted_file = Some(file.bytes());
    design.columns.push(field("x", json!({ "type": "array", "elementType": "integer", "containsNull": true })));
    design.set_property("delta.constraints.list", "x IS NULL OR size(x) > 0 AND x = x");
}

fn long_value_in_many_rows(design: &mut Design, rows: usize) {
    let value = length_prefixed(design.text(400 * rows).as_bytes());
    let keys = [vec![1], runs(&[(rows as u64, 0)])].concat();
    let file = Craft::new(BYTE_ARRAY, REQUIRED, rows as i64).dictionary(1, &value);
    design.crafted_file = Some(file.data(rows as i64, RLE_DICTIONARY, &keys).bytes());
    design.columns.push(field("x", "string"));
}

/// An object whose values are one long text, which a checkpoint's dictionary holds once.
fn repeated_values(design: &mut Design, count: usize) -> Map<String, Json> {
    design.has_checkpoint = true;
    let text = design.text(100 * count);
    (0..count).map(|n| (format!("{n:x}"), text.as_str().into())).collect()
}

fn long_value_in_many_properties(design: &mut Design, count: usize) {
    let values = repeated_values(design, count);
    design.properties.extend(values);
}

fn long_value_in_many_tags(design: &mut Design, count: usize) {
    let values = repeated_values(design, count);
    design.add_members.insert("tags".to_owned(), values.into());
}
