//! Single Parquet files.

use std::sync::Arc;

use libfuzzer_sys::arbitrary::Unstructured;
use picodelta::ParquetFile;

use crate::craft::{Craft, Thrift, length_prefixed, numbers, split_footer, with_footer};
use crate::{check_untrusted, draw, options, pick};

/// The files whose data the `footer` target puts its input behind.
pub const BODIES: [&[u8]; 3] = [
    include_bytes!("../../fixtures/parquet/snappy-indexed.parquet"),
    include_bytes!("../../fixtures/parquet/plain-v2.parquet"),
    include_bytes!("../../fixtures/int96.parquet"),
];

pub fn file(input: &[u8]) {
    if let Ok(file) = ParquetFile::from_reader(Arc::new(input.to_vec()), options()) {
        drop(file.column_chunks());
        check_untrusted(&file.scan());
    }
}

/// The first byte chooses the data.
pub fn footer(input: &[u8]) {
    if let [choice, footer @ ..] = input {
        file(&with_footer(split_footer(BODIES[usize::from(*choice) % BODIES.len()]).0, footer));
    }
}

/// Pages of any encoding, version and codec, under any type and nesting, in a file whose metadata is sound.
pub fn encoding(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let mut craft = Craft::new(pick(input, &[1, 0, 2, 3, 4, 5, 6, 7]), pick(input, &[0, 1, 2]), 0);
    craft.codec = pick(input, &[0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 5, 6, 7]);
    let [width, converted, precision, scale] = [17, 23, 40, 5].map(|bound| i64::from(draw::<u8>(input)) % bound);
    craft.leaf.extend(numbers(&[(2, width + 1), (7, scale), (8, precision)]));
    craft.leaf.extend(numbers(&[(6, converted - 1)]).into_iter().filter(|_| converted > 0));
    craft.properties = [("org.apache.spark.version", "2.4.0"), ("org.apache.spark.timeZone", "UTC")]
        [..pick(input, &[0, 0, 1, 2])]
        .to_vec();
    for _ in 0..pick(input, &[0, 0, 1, 2, 3]) {
        craft.groups.push(numbers(&[(3, pick(input, &[1, 2, 0])), (6, pick(input, &[21, 3, 1]))]));
    }
    let repetitions =
        |fields: &[(u8, Thrift)]| if let Thrift::Number(repetition) = fields[0].1 { repetition } else { 0 };
    let kinds: Vec<i64> = craft.groups.iter().chain([&craft.leaf]).map(|fields| repetitions(fields)).collect();
    let rows_less = if kinds.contains(&2) { draw::<u8>(input) } else { 0 };
    for _ in 0..4 {
        if !input.is_empty() {
            add_page(&mut craft, input, [kinds.contains(&2), kinds.iter().any(|kind| *kind > 0)]);
        }
    }
    craft.rows = (craft.slots - i64::from(rows_less)).max(1);
    file(&craft.bytes());
}

fn add_page(craft: &mut Craft, input: &mut Unstructured, has_levels: [bool; 2]) {
    let page_type = pick(input, &[0, 3, 2]);
    let encoding = pick(input, &[0, 8, 3, 5, 6, 7, 9, 2, 10]);
    let level_encoding = pick(input, &[3, 3, 3, 4]);
    let slots = i64::from(draw::<u8>(input)) << pick(input, &[0, 0, 0, 6]);
    let extra_len = usize::from(draw::<u8>(input));
    let mut part = |is_there: bool| {
        let len = if is_there { usize::from(draw::<u8>(input)) } else { 0 };
        input.bytes(len.min(input.len())).unwrap_or_default()
    };
    let [rep, def] = has_levels.map(|has| part(has && page_type != 2));
    let values = part(true);
    let framed = |levels: &[u8], is_there: bool| {
        if is_there && page_type == 0 && level_encoding == 3 { length_prefixed(levels) } else { levels.to_vec() }
    };
    let body = [&framed(rep, has_levels[0]), &framed(def, has_levels[1]), values].concat();
    let details = match page_type {
        0 => numbers(&[(1, slots), (2, encoding), (3, level_encoding), (4, level_encoding)]),
        2 => numbers(&[(1, slots), (2, 0)]),
        _ => numbers(&[(1, slots), (4, encoding), (5, def.len() as i64), (6, rep.len() as i64)]),
    };
    craft.slots += if page_type == 2 { 0 } else { slots };
    craft.page(page_type, details, if craft.codec == 0 { body.len() } else { extra_len }, &body);
}
