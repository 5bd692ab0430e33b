//! Looks at the values where one input has floats and another long numbers, since no type holds all of both.

use std::collections::HashMap;

use super::unite::child_path;
use crate::base::budget::Budget;
use crate::delta::scan::builder::Scan;
use crate::error::Result;
use crate::text::parse::infer::Evidence;
use crate::text::parse::observe::Observations;
use crate::value::batch::Batch;
use crate::value::types::{DataType, Schema};
use crate::value::view::ValueRef;

/// What the numbers of some leaves have been.
pub(crate) struct Numbers {
    /// From a leaf's path, in lower case, to its place in `evidence`.
    places: HashMap<String, usize>,
    evidence: Vec<Evidence>,
}

/// The way through a type to the leaves that are looked at.
enum Route {
    Skip,
    Leaf(usize),
    /// A struct's fields, a list's element, or a map's key and value.
    Parts(Vec<Route>),
}

impl Numbers {
    pub fn new(paths: Vec<String>) -> Numbers {
        let evidence = paths.iter().map(|_| Evidence::default()).collect();
        Numbers { places: paths.into_iter().zip(0..).collect(), evidence }
    }

    pub fn add_text(&mut self, seen: &Observations) {
        seen.for_each(&mut |path, evidence| {
            if let Some(&place) = self.places.get(&path.to_lowercase()) {
                self.evidence[place].merge(evidence);
            }
        });
    }

    /// Reads the columns that have one of the leaves, if there are any.
    pub fn add_scan(&mut self, scan: &Scan, budget: &Budget) -> Result<()> {
        let mut fields = Vec::new();
        let mut routes = Vec::new();
        for field in scan.schema()?.fields() {
            let route = self.route(&field.data_type, &field.name);
            if !matches!(route, Route::Skip) {
                fields.push(field.clone());
                routes.push(route);
            }
        }
        if fields.is_empty() {
            return Ok(());
        }
        let mut scratch = Vec::new();
        let weigh = |batch: &Batch| Ok((batch.clone(), batch.heap_bytes()));
        let add_rows = |batch: Batch| {
            for row in batch.rows() {
                for (value, route) in row.values().zip(&routes) {
                    self.add(value, route, &mut scratch);
                }
            }
            Ok(())
        };
        scan.source(Schema::new(fields), budget)?.for_each(weigh, add_rows).map(drop)
    }

    /// The leaves for which a double is not enough, each with the type that is.
    pub fn types(&self) -> HashMap<String, DataType> {
        let typed =
            |(path, &place): (&String, &usize)| Some((path.clone(), self.evidence[place].type_beyond_double()?));
        self.places.iter().filter_map(typed).collect()
    }

    fn route(&self, data_type: &DataType, path: &str) -> Route {
        let part = |data_type: &DataType, name: &str| self.route(data_type, &child_path(path, name));
        let parts = match data_type {
            DataType::Struct(schema) => {
                schema.fields().iter().map(|field| part(&field.data_type, &field.name)).collect()
            }
            DataType::Array { element, .. } => vec![part(element, "element")],
            DataType::Map { key, value, .. } => vec![part(key, "key"), part(value, "value")],
            _ => return self.places.get(&path.to_lowercase()).map_or(Route::Skip, |&place| Route::Leaf(place)),
        };
        if parts.iter().all(|part| matches!(part, Route::Skip)) { Route::Skip } else { Route::Parts(parts) }
    }

    fn add(&mut self, value: ValueRef, route: &Route, scratch: &mut Vec<u8>) {
        match (value, route) {
            (ValueRef::Null, _) => {}
            (number, Route::Leaf(place)) => self.evidence[*place].add_number(number.to_string().as_bytes(), scratch),
            (ValueRef::Struct(row), Route::Parts(routes)) => {
                for (value, route) in row.values().zip(routes) {
                    self.add(value, route, scratch);
                }
            }
            (ValueRef::Array(items), Route::Parts(routes)) => {
                for item in items.iter() {
                    self.add(item, &routes[0], scratch);
                }
            }
            (ValueRef::Map(entries), Route::Parts(routes)) => {
                for (key, value) in entries.iter() {
                    self.add(key, &routes[0], scratch);
                    self.add(value, &routes[1], scratch);
                }
            }
            _ => {}
        }
    }
}
