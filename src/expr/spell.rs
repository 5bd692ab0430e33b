//! A user's expression as the Spark SQL that means the same, which is what a table stores.

use super::ast::{Expr, Op, lit, too_deep};
use super::bind::{Binder, has_branches, interval_shift, operands, sequence_step};
use super::bound::{Bound, parse_charged};
use super::cast::{CastMode, field_sources};
use super::coerce::{is_integer, literal_type};
use super::eval::TypedExpr;
use super::spark::Dialect;
use super::spell_call::convert;
use crate::base::budget::Charge;
use crate::error::{Context, Result, excerpt};
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, Schema, same_name};

/// What a stored expression is for.
#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    Condition,
    Default(&'a DataType),
    Generated(&'a DataType),
    /// A default or a generation expression that is stored already, of a column that gets this type.
    Retyped(&'a DataType),
}

/// The text to store for `text`.
pub(crate) fn spell(text: &str, schema: &Schema, role: Role, charge: &mut Charge) -> Result<String> {
    let expr = parse_charged(text, charge)?;
    let is_generated = matches!(role, Role::Generated(_));
    let mut speller = Speller { binder: Binder::new(schema, Dialect::Typed), schema, is_generated };
    let mut term = || speller.term(&expr).map(|(term, _)| term).at(|| format!("expression `{}`", excerpt(text)));
    let spelled = match role {
        Role::Condition => term()?.into_type(&DataType::Boolean),
        Role::Default(to) | Role::Generated(to) => {
            // A cast would round a number that is written out, where it must fit.
            Bound::with_type(&expr, schema, to)?;
            let term = term()?;
            let widens = is_integer(to) || *to == DataType::Double;
            let spark_widens = term.data_type == DataType::Void || widens && term.data_type == DataType::Integer;
            let is_plain = !is_generated && matches!(term.expr.op, Op::Literal(_)) && spark_widens;
            if is_plain { term.expr } else { speller.assigned(term.expr, &term.data_type, to)? }
        }
        Role::Retyped(to) => match Binder::new(schema, Dialect::Spark).bind_whole(&expr) {
            Ok(root) => speller.assigned(expr, &root.data_type, to)?,
            Err(_) => return Ok(text.to_owned()),
        },
    };
    if spelled.op == Op::TooDeep { Err(too_deep()) } else { Ok(spelled.to_string()) }
}

/// A part of an expression, already in Spark's spelling.
#[derive(Clone)]
pub(super) struct Term {
    pub expr: Expr,
    pub data_type: DataType,
    /// Its value, if that depends on neither a row nor the clock.
    pub value: Option<Value>,
}

impl Term {
    pub fn into_type(self, to: &DataType) -> Expr {
        if self.data_type == *to { self.expr } else { self.expr.cast(nullable(to)) }
    }
}

pub(super) struct Speller<'a> {
    binder: Binder<'a>,
    schema: &'a Schema,
    /// Delta allows fewer functions in a generated column than elsewhere.
    pub is_generated: bool,
}

impl Speller<'_> {
    fn term(&mut self, expr: &Expr) -> Result<(Term, TypedExpr)> {
        if expr.call_with_lambda().is_some() {
            // A lambda is stored as it is written, so it must be one that Spark takes.
            Binder::new(self.schema, Dialect::Spark).bind_whole(expr)?;
            let node = self.binder.bind(expr)?;
            return Ok((Term { expr: expr.clone(), data_type: node.data_type.clone(), value: None }, node));
        }
        let was_conditional = self.binder.is_conditional;
        self.binder.is_conditional |= has_branches(&expr.op);
        let mut terms = Vec::new();
        let mut nodes = Vec::new();
        for operand in operands(expr) {
            let (term, node) = self.term(operand)?;
            terms.push(term);
            nodes.push(node);
        }
        self.binder.is_conditional = was_conditional;
        let node = self.binder.apply(expr, nodes)?;
        let reads_clock =
            matches!(&expr.op, Op::Call(name) if name == "now" || name == "curdate" || name.starts_with("current_"));
        let is_fixed = !reads_clock && terms.iter().all(|term| term.value.is_some());
        let value = if is_fixed { node.literal().cloned() } else { None };
        let mut spelled = self.operation(expr, terms, &node.data_type)?;
        if let Some(value) = &value
            && !spark_gives(&spelled, value, &node.data_type)
        {
            spelled = written(value, &node.data_type);
        }
        Ok((Term { expr: spelled, data_type: node.data_type.clone(), value }, node))
    }

    fn operation(&mut self, expr: &Expr, mut terms: Vec<Term>, result: &DataType) -> Result<Expr> {
        if interval_shift(expr).is_some() {
            return Ok(self.shift(terms, &expr.op, result));
        }
        if let Some(step) = sequence_step(expr) {
            terms.truncate(2);
            return Ok(Expr::call("sequence", exprs(terms).into_iter().chain([step.clone()]).collect()));
        }
        Ok(match &expr.op {
            Op::Column(path) => self.path(path),
            Op::Literal(_) | Op::Suffixed(..) => expr.clone(),
            Op::Compare(_) | Op::NullSafeEqual => {
                let right = terms.remove(1);
                self.comparison(&expr.op, terms.remove(0), right)?
            }
            Op::Between => self.between(terms)?,
            Op::In => self.is_in(terms)?,
            Op::Case { has_subject: true } => self.simple_case(terms)?,
            Op::Case { has_subject: false } => {
                terms.chunks_exact_mut(2).for_each(|branch| convert(&mut branch[0], &DataType::Boolean));
                Expr::new(expr.op.clone(), exprs(terms))
            }
            Op::Like { ignore_case, escape } => self.like(terms, *ignore_case, *escape),
            Op::Arithmetic(_) => self.arithmetic(&expr.op, terms),
            Op::Index if matches!(terms[0].data_type, DataType::Map { .. }) => {
                self.call("element_at", terms, result)?
            }
            Op::Index if terms[1].data_type == DataType::Long => {
                let index = terms.remove(1).into_type(&DataType::Integer);
                Expr::new(Op::Index, vec![terms.remove(0).expr, index])
            }
            Op::Cast { to, or_null } => Expr::new(Op::Cast { to: nullable(to), or_null: *or_null }, exprs(terms)),
            Op::Call(name) => self.call(name, terms, result)?,
            op => Expr::new(op.clone(), exprs(terms)),
        })
    }

    /// A name after a map is a key. Delta's checks of generated columns can look one up only by `element_at`.
    fn path(&self, path: &[String]) -> Expr {
        let mut data_type = &DataType::Struct(self.schema.clone());
        let mut depth = 0;
        while let (DataType::Struct(fields), Some(name)) = (data_type, path.get(depth)) {
            let Some(position) = fields.index_of(name) else { break };
            data_type = &fields.fields()[position].data_type;
            depth += 1;
        }
        let mut expr = Expr::column(path[..depth].to_vec());
        for name in &path[depth..] {
            let key = lit(name.as_str());
            (expr, data_type) = match data_type {
                DataType::Map { key: to, value, .. } => {
                    let key = if **to == DataType::String { key } else { key.cast(nullable(to)) };
                    (Expr::call("element_at", vec![expr, key]), &**value)
                }
                DataType::Struct(fields) => {
                    let field = fields.index_of(name).map_or(data_type, |at| &fields.fields()[at].data_type);
                    (Expr::new(Op::Index, vec![expr, key]), field)
                }
                _ => (Expr::new(Op::Index, vec![expr, key]), data_type),
            };
        }
        expr
    }

    /// The value as that of a column. Spark's cast takes the fields of a struct by position, so they are put in order.
    fn assigned(&mut self, expr: Expr, from: &DataType, to: &DataType) -> Result<Expr> {
        if nullable(from) == nullable(to) {
            return Ok(expr);
        } else if keeps_order(from, to) {
            return Ok(expr.cast(nullable(to)));
        }
        let (DataType::Struct(given), DataType::Struct(wanted)) = (from, to) else {
            // No cast puts the structs inside an array or a map in order.
            return Ok(expr);
        };
        let is_built = matches!(&expr.op, Op::Call(name) if name == "named_struct");
        let mut args = Vec::new();
        for (source, field) in field_sources(given, wanted, CastMode::Assignment)?.into_iter().zip(wanted.fields()) {
            let (part, part_type) = match source.map(|at| (at, &given.fields()[at])) {
                Some((at, source)) if is_built => (expr.args[2 * at + 1].clone(), &source.data_type),
                Some((_, source)) => {
                    (Expr::new(Op::Index, vec![self.copy(&expr)?, lit(source.name())]), &source.data_type)
                }
                None => (lit(Value::Null), &DataType::Void),
            };
            args.extend([lit(field.name()), self.assigned(part, part_type, &field.data_type)?]);
        }
        let built = Expr::call("named_struct", args);
        Ok(if is_built { built } else { Expr::call("if", vec![expr.is_null(), lit(Value::Null), built]) })
    }

    /// Copies an expression and counts the copy, since copies of copies could double the text at every level.
    pub fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.binder.constants.count(expr.to_string().len() * 64)?;
        Ok(expr.clone())
    }
}

pub(super) fn exprs(terms: Vec<Term>) -> Vec<Expr> {
    terms.into_iter().map(|term| term.expr).collect()
}

/// Whether a constant expression has this value and type for Spark.
fn spark_gives(expr: &Expr, value: &Value, data_type: &DataType) -> bool {
    if matches!(expr.op, Op::Literal(_) | Op::Suffixed(..)) {
        return true;
    }
    let is_variant = matches!(&expr.op, Op::Call(name) if name == "variant_from_bytes");
    // As text, NaN equals itself.
    let is_same = |found: &Value| found == value || !found.is_null() && found.to_string() == value.to_string();
    let bound = Binder::new(&Schema::default(), Dialect::Spark).bind_whole(expr);
    !is_variant && bound.is_ok_and(|node| node.data_type == *data_type && node.literal().is_some_and(is_same))
}

/// A constant of just that type.
fn written(value: &Value, data_type: &DataType) -> Expr {
    match value {
        Value::Variant(variant) => Expr::call("parse_json", vec![lit(variant.to_string())]),
        _ if literal_type(value).is_ok_and(|own| own == *data_type) => lit(value.clone()),
        _ => lit(value.clone()).cast(nullable(data_type)),
    }
}

/// Whether taking struct fields by position and by name come to the same.
fn keeps_order(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Array { element: a, .. }, DataType::Array { element: b, .. }) => keeps_order(a, b),
        (DataType::Map { key: k1, value: v1, .. }, DataType::Map { key: k2, value: v2, .. }) => {
            keeps_order(k1, k2) && keeps_order(v1, v2)
        }
        (DataType::Struct(a), DataType::Struct(b)) => {
            let is_alike =
                |(a, b): (&Field, &Field)| same_name(&a.name, &b.name) && keeps_order(&a.data_type, &b.data_type);
            a.fields().len() == b.fields().len() && a.fields().iter().zip(b.fields()).all(is_alike)
        }
        _ => true,
    }
}

/// The bare type. Spark casts nothing that may be null to a field that may not.
fn nullable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Array { element, .. } => DataType::array(nullable(element)),
        DataType::Map { key, value, .. } => DataType::map(nullable(key), nullable(value)),
        DataType::Struct(schema) => DataType::Struct(Schema::new(
            schema.fields().iter().map(|field| Field::new(&field.name, nullable(&field.data_type))),
        )),
        scalar => scalar.clone(),
    }
}
