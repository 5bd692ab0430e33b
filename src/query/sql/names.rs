//! Gives the columns of a step names that differ, and finds an expression among those that a step computes.

use std::collections::HashMap;

use crate::expr::Expr;
use crate::value::types::Schema;

/// Names that differ in more than letter case. Of two with the name `id`, the second is `id_1`.
#[derive(Default)]
pub(super) struct Names {
    /// Each name in lower case, with the last number that was tried after it.
    taken: HashMap<String, usize>,
}

impl Names {
    pub fn beside(schema: &Schema) -> Names {
        Names { taken: schema.fields().iter().map(|field| (field.name.to_lowercase(), 0)).collect() }
    }

    /// Keeps a name from being made up for another column. Returns whether it was free.
    pub fn reserve(&mut self, name: &str) -> bool {
        let count = self.taken.len();
        self.taken.entry(name.to_lowercase()).or_default();
        self.taken.len() > count
    }

    pub fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.reserve(&name) {
            let number = self.taken.entry(wanted.to_lowercase()).or_default();
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}

/// The columns of a step that is being planned, each with the expression that it stands for.
#[derive(Default)]
pub(super) struct Columns {
    pub list: Vec<(String, Expr)>,
    names: Names,
    /// By the text of the expression.
    places: HashMap<String, usize>,
}

impl Columns {
    /// Adds a column, even if another has the same expression.
    pub fn push(&mut self, name: &str, expr: Expr) -> usize {
        self.places.entry(expr.to_string()).or_insert(self.list.len());
        self.list.push((self.names.unique(name), expr));
        self.list.len() - 1
    }

    /// The place of an expression, which is added if it is new.
    pub fn place_of(&mut self, expr: &Expr) -> usize {
        match self.places.get(&expr.to_string()) {
            Some(place) => *place,
            None => self.push(&expr.spark_name(), expr.clone()),
        }
    }

    pub fn column(&self, place: usize) -> Expr {
        Expr::column(vec![self.list[place].0.clone()])
    }

    /// The column that has an expression, or the field of a column that has the struct around it.
    pub fn find(&self, expr: &Expr) -> Option<Expr> {
        let whole = |expr: &Expr| Some(self.column(*self.places.get(&expr.to_string())?));
        let Some(path) = expr.as_column() else { return whole(expr) };
        let start = |len: usize| Some(whole(&Expr::column(path[..len].to_vec()))?.with_fields(&path[len..]));
        (1..=path.len()).rev().find_map(start)
    }
}
