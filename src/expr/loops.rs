//! Evaluates the functions that take a lambda.

use super::eval::{Scope, TypedExpr, Variables};
use super::functions::arrays::Set;
use super::functions::maps::distinct_keys;
use crate::error::{Result, error};
use crate::value::owned::Value;

/// How many decoded bytes the evaluation of one node counts as.
const WORK_PER_NODE: usize = 16;
/// A loop that is in no other and does no more work than this costs about as much as any function.
const UNCOUNTED_WORK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Transform,
    Filter,
    Exists,
    ForAll,
    Aggregate,
    Zip,
    Sort,
    Keys,
    Values,
    FilterEntries,
    ZipMaps,
}

/// Its node's arguments are the values, and then the bodies of the lambdas.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub form: Form,
    /// The place of the first variable, after those of the lambdas around this one.
    pub first_variable: usize,
    /// The size of the bodies.
    pub nodes: usize,
}

/// One run of a loop.
struct Run<'a> {
    shape: Loop,
    scope: Scope<'a>,
    /// The bytes of the result so far.
    held: usize,
    /// What is not counted against the budget yet.
    work: usize,
}

impl Loop {
    pub fn eval(self, args: &[TypedExpr], scope: Scope<'_>) -> Result<Value> {
        let first = args[0].eval(scope)?;
        let mut scope = scope.holding(&first);
        let has_second = matches!(self.form, Form::Aggregate | Form::Zip | Form::ZipMaps);
        let second = if has_second && !first.is_null() { args[1].eval(scope)? } else { Default::default() };
        if first.is_null() || (matches!(self.form, Form::Zip | Form::ZipMaps) && second.is_null()) {
            return Ok(Value::Null);
        }
        scope = scope.holding(&second);
        let mut run = Run { shape: self, scope, held: 0, work: 0 };
        let result = run.over(&first, &second, &args[1 + usize::from(has_second)..])?;
        // Loops in loops multiply, so even a short one counts there.
        if self.first_variable > 0 {
            scope.room.budget().count_decoded(run.work)?;
        }
        Ok(result)
    }
}

impl Run<'_> {
    fn over(&mut self, first: &Value, second: &Value, bodies: &[TypedExpr]) -> Result<Value> {
        let items = first.as_array().unwrap_or_default();
        let body = &bodies[0];
        match self.shape.form {
            Form::Transform | Form::Filter => self.map_items(items, body),
            Form::Exists => self.search(items, body, true),
            Form::ForAll => self.search(items, body, false),
            Form::Aggregate => self.fold(items, second, bodies),
            Form::Zip => self.zip(items, second.as_array().unwrap_or_default(), body),
            Form::Sort => {
                self.keep_bytes(2 * first.content_bytes())?;
                Ok(Value::Array(self.sort(items, body)?.into_iter().cloned().collect()))
            }
            Form::Keys | Form::Values | Form::FilterEntries => self.map_entries(first, body),
            Form::ZipMaps => self.zip_maps(first, second, body),
        }
    }

    fn call(&mut self, body: &TypedExpr, values: &[&Value]) -> Result<Value> {
        let room = self.scope.room.after(self.held);
        let variables = Variables { first: self.shape.first_variable, values, outer: self.scope.variables };
        let result = room.own(body.eval(self.scope.within(&variables, room))?)?;
        self.work += WORK_PER_NODE * self.shape.nodes + result.content_bytes();
        if self.work > UNCOUNTED_WORK {
            room.budget().check_cancelled()?;
            room.budget().count_decoded(std::mem::take(&mut self.work))?;
        }
        Ok(result)
    }

    fn keep_bytes(&mut self, bytes: usize) -> Result<()> {
        self.held += bytes;
        self.scope.room.make(self.held)
    }

    /// Makes room for a value in the result, whose list doubles as it grows.
    fn keep(&mut self, value: Value) -> Result<Value> {
        self.keep_bytes(2 * size_of::<Value>() + value.content_bytes())?;
        Ok(value)
    }

    fn map_items(&mut self, items: &[Value], body: &TypedExpr) -> Result<Value> {
        let mut results = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let result = self.call(body, &[item, &Value::Integer(index as i64)])?;
            if self.shape.form == Form::Transform {
                results.push(self.keep(result)?);
            } else if result.as_bool() == Some(true) {
                results.push(self.keep(item.clone())?);
            }
        }
        Ok(Value::Array(results))
    }

    /// Gives `deciding` if the lambda does for any item. Otherwise a null among its results makes this one null.
    fn search(&mut self, items: &[Value], body: &TypedExpr, deciding: bool) -> Result<Value> {
        let mut outcome = Some(!deciding);
        for item in items {
            match self.call(body, &[item])?.as_bool() {
                Some(result) if result == deciding => return Ok(deciding.into()),
                Some(_) => {}
                None => outcome = None,
            }
        }
        Ok(outcome.into())
    }

    fn fold(&mut self, items: &[Value], start: &Value, bodies: &[TypedExpr]) -> Result<Value> {
        self.keep_bytes(start.content_bytes())?;
        let mut total = start.clone();
        for item in items {
            total = self.call(&bodies[0], &[&total, item])?;
            self.held = total.content_bytes();
        }
        match bodies.get(1) {
            Some(finish) => self.call(finish, &[&total]),
            None => Ok(total),
        }
    }

    /// The shorter array goes on with nulls.
    fn zip(&mut self, left: &[Value], right: &[Value], body: &TypedExpr) -> Result<Value> {
        let mut results = Vec::new();
        for index in 0..left.len().max(right.len()) {
            let result = self.call(body, &[left, right].map(|side| side.get(index).unwrap_or(&Value::Null)))?;
            results.push(self.keep(result)?);
        }
        Ok(Value::Array(results))
    }

    /// A merge sort, since the standard library's may panic when the lambda is no order.
    fn sort<'v>(&mut self, items: &'v [Value], body: &TypedExpr) -> Result<Vec<&'v Value>> {
        if items.len() < 2 {
            return Ok(items.iter().collect());
        }
        let (left, right) = items.split_at(items.len() / 2);
        let mut left = self.sort(left, body)?.into_iter().peekable();
        let mut right = self.sort(right, body)?.into_iter().peekable();
        let mut merged = Vec::with_capacity(items.len());
        while let (Some(&earlier), Some(&later)) = (left.peek(), right.peek()) {
            let order = self.call(body, &[later, earlier])?.as_i64();
            let order = order.ok_or_else(|| error!(InvalidInput, "the lambda of `array_sort` gave null"))?;
            merged.extend(if order < 0 { right.next() } else { left.next() });
        }
        merged.extend(left.chain(right));
        Ok(merged)
    }

    fn map_entries(&mut self, map: &Value, body: &TypedExpr) -> Result<Value> {
        self.keep_bytes(2 * map.content_bytes())?;
        let mut entries = Vec::new();
        for (key, value) in map.as_map().unwrap_or_default() {
            let result = self.call(body, &[key, value])?;
            self.keep_bytes(2 * result.content_bytes())?;
            match self.shape.form {
                Form::Keys => entries.push((result, value.clone())),
                Form::Values => entries.push((key.clone(), result)),
                _ if result.as_bool() == Some(true) => entries.push((key.clone(), value.clone())),
                _ => {}
            }
        }
        if self.shape.form == Form::Keys { distinct_keys(entries) } else { Ok(Value::Map(entries)) }
    }

    /// The keys come in the order of the first map, and then of the second.
    fn zip_maps(&mut self, left: &Value, right: &Value, body: &TypedExpr) -> Result<Value> {
        self.keep_bytes(4 * (left.content_bytes() + right.content_bytes()))?;
        let sides = [left, right].map(|map| map.as_map().unwrap_or_default());
        let keys = || sides.iter().copied().flatten().map(|(key, _)| key);
        let set = Set::new(keys());
        let mut values = vec![None; set.places()];
        for (side, entries) in sides.iter().enumerate() {
            for (key, value) in entries.iter().rev() {
                values[set.place(key).unwrap_or(0)].get_or_insert([&Value::Null; 2])[side] = value;
            }
        }
        let mut entries = Vec::new();
        for key in keys() {
            if let Some([left, right]) = values[set.place(key).unwrap_or(0)].take() {
                let result = self.call(body, &[key, left, right])?;
                entries.push((key.clone(), self.keep(result)?));
            }
        }
        Ok(Value::Map(entries))
    }
}
