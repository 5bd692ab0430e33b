//! The step that groups rows, and the rewriting of a query's expressions in terms of its keys and aggregates.

use std::collections::HashMap;
use std::sync::Arc;

use super::compute::compute;
use super::names::{Columns, Names};
use super::relation::{Relation, Request};
use super::typing::{constant, derived_field, field_for, require_comparable_bytes};
use crate::base::budget::Budget;
use crate::error::{Context, Result, error, excerpt};
use crate::expr::select::Call;
use crate::expr::{Expr, Predicate, lit};
use crate::query::aggregate::{Aggregate, Function};
use crate::query::group::group;
use crate::query::output::RowSource;
use crate::value::batch::Batch;
use crate::value::column::Column;
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, Schema};

/// Aggregates that pass their first argument on, or count it, and never compare it.
const NOT_COMPARING: [&str; 10] = [
    "count",
    "first",
    "first_value",
    "last",
    "last_value",
    "any_value",
    "collect_list",
    "array_agg",
    "min_by",
    "max_by",
];

pub(super) fn is_aggregate(expr: &Expr) -> bool {
    expr.as_call().is_some_and(|call| Function::named(call.name).is_some())
}

/// Fails if an expression holds an aggregate. `place` says where it stands.
pub(super) fn refuse_aggregates(expr: &Expr, place: &str) -> Result<()> {
    let Some(call) = expr.find(&is_aggregate) else { return Ok(()) };
    let error = error!(InvalidInput, "the aggregate `{}` cannot stand {place}", excerpt(&call.spark_name()));
    Err(call.locate(error))
}

/// One call of an aggregate function, checked against the input.
pub(super) struct Measure {
    function: Function,
    arguments: Vec<Expr>,
    constants: Vec<Value>,
    is_distinct: bool,
    filter: Option<Expr>,
    pub field: Field,
}

impl Measure {
    /// The measure that an expression is, if it is one.
    pub fn new(expr: &Expr, input: &Schema, budget: &Budget) -> Result<Option<Measure>> {
        let Some(call) = expr.as_call() else { return Ok(None) };
        let Some(function) = Function::named(call.name) else { return Ok(None) };
        let Call { is_distinct, filter, .. } = call;
        for part in call.args.iter().chain(&filter) {
            refuse_aggregates(part, "inside another")?;
        }
        let (arguments, constants) = call.args.split_at(function.column_arguments().min(call.args.len()));
        let what = format!("this argument of {}", call.name);
        let mut constants = constants.iter().map(|arg| constant(arg, &what, budget)).collect::<Result<Vec<_>>>()?;
        if call.ignores_nulls {
            if !["first", "last", "any"].iter().any(|start| call.name.starts_with(start)) {
                return Err(expr.locate(error!(InvalidInput, "{} takes no IGNORE NULLS", call.name)));
            }
            constants.push(Value::Boolean(true));
        }
        let uncompared = usize::from(!is_distinct && NOT_COMPARING.contains(&call.name));
        arguments.iter().skip(uncompared).try_for_each(|argument| require_comparable_bytes(argument, input))?;
        if let Some(filter) = filter {
            Predicate::new(filter, input)?;
        }
        if arguments.is_empty() {
            return Err(expr.locate(error!(InvalidInput, "{} needs an argument, and only count takes `*`", call.name)));
        }
        let origin = arguments[0];
        let counts_rows = call.name == "count" && !is_distinct && call.args == [&lit(1)];
        // A row that the filter drops must not reach a computed argument, where it could be an error.
        let guarded = |argument: &&Expr| match filter {
            Some(filter) if argument.as_column().is_none() => (*argument).clone().only_when(filter.clone()),
            _ => (*argument).clone(),
        };
        let arguments = if counts_rows { Vec::new() } else { arguments.iter().map(guarded).collect() };
        let filter = filter.map(|filter| filter.clone().or(false));
        let field = Field::new("", DataType::Void);
        let mut measure = Measure { function, arguments, constants, is_distinct, filter, field };

        let mut columns = Columns::default();
        let places = measure.places(&mut columns);
        let schema = fields_of(&columns, input)?;
        let aggregate = measure.aggregate(&schema, &places).map_err(|error| expr.locate(error))?;
        measure.field = derived_field(&expr.spark_name(), aggregate.data_type().clone(), origin, input);
        Ok(Some(measure))
    }

    /// Finds or adds the columns of the arguments, and then that of the filter.
    fn places(&self, columns: &mut Columns) -> Vec<usize> {
        self.arguments.iter().chain(&self.filter).map(|expr| columns.place_of(expr)).collect()
    }

    fn aggregate(&self, schema: &Schema, places: &[usize]) -> Result<Aggregate> {
        let (arguments, filter) = places.split_at(self.arguments.len());
        let mut aggregate = Aggregate::new(self.function, schema, arguments, &self.constants)?;
        if self.is_distinct {
            aggregate = aggregate.distinct()?;
        }
        Ok(filter.iter().fold(aggregate, |aggregate, column| aggregate.filter(*column)))
    }

    fn counts_all_rows(&self) -> bool {
        self.arguments.is_empty() && self.filter.is_none()
    }
}

fn fields_of(columns: &Columns, input: &Schema) -> Result<Schema> {
    let fields = columns.list.iter().map(|(name, expr)| field_for(name, expr, input));
    Ok(Schema::new(fields.collect::<Result<Vec<_>>>()?))
}

/// Collects the keys and the measures of a [`Group`].
pub(super) struct Grouping<'a> {
    input: Arc<dyn Relation>,
    keys: Columns,
    measures: Vec<Measure>,
    /// By the text of the call.
    measure_places: HashMap<String, usize>,
    names: Names,
    budget: &'a Budget,
}

impl<'a> Grouping<'a> {
    pub fn new(input: Arc<dyn Relation>, keys: Columns, budget: &'a Budget) -> Result<Self> {
        keys.list.iter().try_for_each(|(_, key)| require_comparable_bytes(key, input.schema()))?;
        let names = Names::beside(&fields_of(&keys, input.schema())?);
        Ok(Grouping { input, keys, measures: Vec::new(), measure_places: HashMap::new(), names, budget })
    }

    /// Writes an expression in terms of the group's columns. Names that the input lacks are left, as a later step has them.
    ///
    /// A column of the input that is no key is an error, which ends in `advice`.
    pub fn rewrite(&mut self, expr: &Expr, advice: &str) -> Result<Expr> {
        expr.rewritten(&mut |part| {
            if is_aggregate(part) {
                return self.measure(part);
            }
            // A constant stays one, since some functions need that.
            if !part.is_constant()
                && let Some(key) = self.keys.find(part)
            {
                return Ok(Some(key));
            }
            match part.as_column() {
                Some(path) if self.input.schema().index_of(&path[0]).is_some() => {
                    let name = excerpt(&path.join("."));
                    Err(part.locate(error!(InvalidInput, "`{name}` {advice}").with_column(name)))
                }
                _ => Ok(None),
            }
        })
    }

    fn measure(&mut self, call: &Expr) -> Result<Option<Expr>> {
        let text = call.to_string();
        if !self.measure_places.contains_key(&text) {
            let Some(mut measure) = Measure::new(call, self.input.schema(), self.budget)? else { return Ok(None) };
            measure.field.name = self.names.unique(&measure.field.name);
            self.measure_places.insert(text.clone(), self.measures.len());
            self.measures.push(measure);
        }
        Ok(Some(Expr::column(vec![self.measures[self.measure_places[&text]].field.name.clone()])))
    }

    pub fn finish(self) -> Result<Group> {
        let keys = fields_of(&self.keys, self.input.schema())?;
        let fields = keys.fields().iter().chain(self.measures.iter().map(|measure| &measure.field));
        let schema = Schema::new(fields.cloned());
        let keys = self.keys.list.into_iter().map(|(_, key)| key).collect();
        Ok(Group { input: self.input, keys, measures: self.measures, schema })
    }
}

/// Has a column for each key, and then one for each measure.
pub(super) struct Group {
    input: Arc<dyn Relation>,
    keys: Vec<Expr>,
    measures: Vec<Measure>,
    schema: Schema,
}

impl Group {
    /// A term on keys that are plain columns drops whole groups, so it can be tested before they are made.
    fn translate(&self, term: &Expr) -> Option<Expr> {
        if term.is_constant() {
            return None;
        }
        let mut replace = |part: &Expr| {
            let Some([name, fields @ ..]) = part.as_column() else { return Ok(None) };
            match self.keys.get(self.schema.require(name)?) {
                Some(key) if key.as_column().is_some() => Ok(Some(key.clone().with_fields(fields))),
                _ => Err(error!(InvalidInput, "`{name}` is no plain key")),
            }
        };
        term.rewritten(&mut replace).ok()
    }

    fn read_unfiltered(&self, request: Request) -> Result<RowSource> {
        let Request { columns, filter, budget, .. } = request;
        let mut is_wanted = vec![false; self.schema.fields().len()];
        for path in &columns {
            is_wanted[self.schema.require(&path[0])?] = true;
        }
        let wanted = self.measures.iter().zip(&is_wanted[self.keys.len()..]).filter(|(_, is_wanted)| **is_wanted);
        let measures: Vec<&Measure> = wanted.map(|(measure, _)| measure).collect();
        let key_fields = &self.schema.fields()[..self.keys.len()];
        let schema = Schema::new(key_fields.iter().chain(measures.iter().map(|measure| &measure.field)).cloned());
        if self.keys.is_empty() && measures.iter().all(|measure| measure.counts_all_rows()) {
            let count = i64::try_from(self.input.count(filter, budget)?).ok();
            let count = count.ok_or_else(|| error!(InvalidInput, "the number of rows overflows a long"))?;
            let column = Column::constant(&Value::Integer(count), &DataType::Long, 1, budget)?;
            return Ok(RowSource::of_batch(Batch::new(schema, vec![column; measures.len()], 1), budget));
        }

        let mut operands = Columns::default();
        for (field, key) in key_fields.iter().zip(&self.keys) {
            operands.push(&field.name, key.clone());
        }
        let places: Vec<Vec<usize>> = measures.iter().map(|measure| measure.places(&mut operands)).collect();
        let columns = operands.list.iter().flat_map(|(_, expr)| expr.columns()).collect();
        let rows = self.input.read(Request { columns, filter, limit: None, budget })?;
        let fields = fields_of(&operands, &rows.schema)?;
        let exprs = operands.list.iter().map(|(_, expr)| expr);
        let rows = compute(rows, &fields.fields().iter().zip(exprs).collect::<Vec<_>>(), false)?;
        let aggregate = |(measure, places): (&&Measure, &Vec<usize>)| {
            measure.aggregate(&rows.schema, places).in_column(|| &measure.field.name)
        };
        let aggregates = measures.iter().zip(&places).map(aggregate).collect::<Result<_>>()?;
        group(rows, self.keys.len(), aggregates, schema)
    }
}

impl Relation for Group {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        request.split_filter(&|term| self.translate(term), &|request| self.read_unfiltered(request))
    }
}
