//! The profile of a scan, as another scan.

use super::builder::{Derived, Scan};
use crate::base::budget::Budget;
use crate::base::options::Options;
use crate::error::Result;
use crate::expr::{Expr, Predicate};
use crate::query::output::{Stream, Streams};
use crate::query::profile::{profile, profile_schema};
use crate::query::reshape::reshape;
use crate::value::types::{Field, Schema};

impl Scan {
    /// One row for each leaf column of this scan, with `column`, `type`, `rows`, `nulls`, `min`, `max`, `distinct`,
    /// `mean` and `top`. The manual's page on profiles says what each holds.
    ///
    /// [`Scan::select`] can also choose `histogram`: about how many numbers or times lie in each of up to 12 equal
    /// ranges from `min` to `max`.
    ///
    /// ```
    /// let snapshot = picodelta::Table::open("fixtures/sales")?.snapshot()?;
    /// for leaf in snapshot.scan().select(["store.city"]).profile()?.rows()? {
    ///     assert_eq!(leaf?["column"].as_str(), Some("store.city"));
    /// }
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn profile(&self) -> Result<Scan> {
        let schema = profile_schema();
        let usual = schema.fields().iter().map(Field::name).filter(|name| *name != "histogram");
        Ok(Scan::derived(Profile { source: self.clone(), input: self.schema()?, schema: schema.clone() }).select(usual))
    }
}

struct Profile {
    source: Scan,
    input: Schema,
    schema: Schema,
}

impl Derived for Profile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn options(&self) -> &Options {
        self.source.options()
    }

    fn streams(&self, wanted: &Schema, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let predicate = filter.map(|filter| Predicate::new(filter, &self.schema)).transpose()?;
        let mut batch = profile(&self.input, &|columns| self.source.source(columns, budget), budget)?;
        if let Some(predicate) = predicate {
            batch = batch.select(predicate.true_rows(&batch, budget)?)?;
        }
        let batches = (!batch.is_empty()).then(|| reshape(&batch, wanted, budget)).into_iter();
        Ok(Box::new(std::iter::once(Ok(Box::new(batches) as Stream))))
    }
}
