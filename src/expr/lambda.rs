//! Types the functions that take a lambda, such as `filter(items, x -> x.price > 10)`.

use super::ast::{Expr, Op};
use super::bind::{Binder, wrong_count};
use super::coerce::{are_comparable, common_type, is_integer};
use super::eval::{Operation, TypedExpr};
use super::functions::arrays::element_of;
use super::functions::maps::{key_and_value, map_type};
use super::loops::{Form, Loop};
use crate::error::{Context, Result, bail, error, excerpt};
use crate::value::types::DataType;

/// Each function, with the number of values that come before its lambdas.
pub(super) const FORMS: [(&str, Form, usize); 12] = [
    ("transform", Form::Transform, 1),
    ("filter", Form::Filter, 1),
    ("exists", Form::Exists, 1),
    ("forall", Form::ForAll, 1),
    ("aggregate", Form::Aggregate, 2),
    ("reduce", Form::Aggregate, 2),
    ("zip_with", Form::Zip, 2),
    ("array_sort", Form::Sort, 1),
    ("transform_keys", Form::Keys, 1),
    ("transform_values", Form::Values, 1),
    ("map_filter", Form::FilterEntries, 1),
    ("map_zip_with", Form::ZipMaps, 2),
];

impl Expr {
    /// The name of the function, if this is a call with a lambda among its arguments.
    pub(super) fn call_with_lambda(&self) -> Option<&str> {
        let Op::Call(name) = &self.op else { return None };
        self.args.iter().any(|arg| matches!(arg.op, Op::Lambda(_))).then_some(name)
    }
}

impl Binder<'_> {
    pub(super) fn variable(&self, name: &str) -> Result<TypedExpr> {
        let place = self.variables.iter().rposition(|(own, _)| own == name);
        let place = place.ok_or_else(|| error!(InvalidInput, "`{}` is used outside its lambda", excerpt(name)))?;
        Ok(TypedExpr { kind: Operation::Variable(place), args: Vec::new(), data_type: self.variables[place].1.clone() })
    }

    pub(super) fn bind_loop(&mut self, name: &str, call: &Expr) -> Result<TypedExpr> {
        let Some(&(_, form, values)) = FORMS.iter().find(|(known, ..)| *known == name) else {
            bail!(InvalidInput, "the function `{}` takes no lambda", excerpt(name));
        };
        let most = values + if form == Form::Aggregate { 2 } else { 1 };
        if !(values + 1..=most).contains(&call.args.len()) {
            return Err(wrong_count(values + 1, most, call.args.len()).at(name));
        }
        let mut args = call.args.range(..values).map(|arg| self.bind(arg)).collect::<Result<Vec<_>>>()?;
        let lambdas: Vec<&Expr> = call.args.range(values..).collect();
        let data_type = self.add_bodies(form, &mut args, &lambdas).at(|| name)?;
        self.check_size(&data_type)?;
        let nodes = args[values..].iter().map(TypedExpr::node_count).sum();
        // It is never folded, since only an operation's budget bounds its time.
        Ok(TypedExpr {
            kind: Operation::Loop(Loop { form, first_variable: self.variables.len(), nodes }),
            args,
            data_type,
        })
    }

    /// Binds the lambdas' bodies as further arguments, and returns the type of the result.
    fn add_bodies(&mut self, form: Form, args: &mut Vec<TypedExpr>, lambdas: &[&Expr]) -> Result<DataType> {
        let first = args[0].data_type.clone();
        let (types, fewest) = self.variable_types(form, args)?;
        let mut body = self.body(lambdas[0], &types, fewest)?;
        let own = body.data_type.clone();
        match form {
            Form::Filter | Form::FilterEntries | Form::Exists | Form::ForAll => body = self.condition(body)?,
            Form::Sort if !is_integer(&own) => bail!(InvalidInput, "the lambda must give an integer, not {own}"),
            Form::Aggregate if common_type(&own, &types[0]).as_ref() != Some(&types[0]) => {
                bail!(InvalidInput, "the lambda gives {own}, so the start must have that type, not {}", types[0]);
            }
            Form::Aggregate => body = self.cast(body, &types[0])?,
            _ => {}
        }
        args.push(body);
        Ok(match form {
            Form::Transform | Form::Zip => DataType::array(own),
            Form::Filter | Form::Sort | Form::FilterEntries => first,
            Form::Exists | Form::ForAll => DataType::Boolean,
            Form::Keys => map_type(own, types[1].clone())?,
            Form::Values | Form::ZipMaps => DataType::map(types[0].clone(), own),
            Form::Aggregate => {
                args.extend(lambdas.get(1).map(|finish| self.body(finish, &types[..1], 1)).transpose()?);
                args[args.len() - 1].data_type.clone()
            }
        })
    }

    /// The types of the lambda's variables, and how many of them it must name.
    fn variable_types(&mut self, form: Form, args: &mut Vec<TypedExpr>) -> Result<(Vec<DataType>, usize)> {
        Ok(match form {
            Form::Transform | Form::Filter => (vec![element_of(&args[0])?, DataType::Integer], 1),
            Form::Exists | Form::ForAll => (vec![element_of(&args[0])?], 1),
            Form::Aggregate => (vec![args[1].data_type.clone(), element_of(&args[0])?], 2),
            Form::Zip => (vec![element_of(&args[0])?, element_of(&args[1])?], 2),
            Form::Sort => (vec![element_of(&args[0])?; 2], 2),
            Form::Keys | Form::Values | Form::FilterEntries => (<[_; 2]>::from(key_and_value(&args[0])?).into(), 2),
            Form::ZipMaps => {
                let (left_key, left) = key_and_value(&args[0])?;
                let (right_key, right) = key_and_value(&args[1])?;
                let Some(key) = common_type(&left_key, &right_key).filter(|_| are_comparable(&left_key, &right_key))
                else {
                    bail!(InvalidInput, "the type {left_key} cannot be compared with {right_key}");
                };
                let with_key =
                    |(map, value): (TypedExpr, &DataType)| self.cast(map, &DataType::map(key.clone(), value.clone()));
                *args = args.drain(..).zip([&left, &right]).map(with_key).collect::<Result<_>>()?;
                (vec![key, left, right], 3)
            }
        })
    }

    fn body(&mut self, lambda: &Expr, types: &[DataType], fewest: usize) -> Result<TypedExpr> {
        let Op::Lambda(names) = &lambda.op else { bail!(InvalidInput, "expected a lambda, such as `x -> x + 1`") };
        if !(fewest..=types.len()).contains(&names.len()) {
            return Err(wrong_count(fewest, types.len(), names.len()).at("the lambda"));
        }
        let outer = self.variables.len();
        self.variables.extend(names.iter().cloned().zip(types.iter().cloned()));
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let body = self.bind(&lambda.args[0]);
        self.is_conditional = was_conditional;
        self.variables.truncate(outer);
        body
    }
}
