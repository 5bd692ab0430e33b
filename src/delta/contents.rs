//! What the protocol and the metadata of a version say, parsed once and shared by all that use it.

use super::log::head::Head;
use super::partition::Partitioning;
use super::properties::{Mapping, Properties};
use super::schema_json::{StoredSchema, parse_stored};
use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::error::{Context, Result, bail, excerpt};
use crate::value::footprint::Footprint;
use crate::value::types::Schema;

pub(crate) struct Contents {
    pub schema: Schema,
    pub has_user_type: bool,
    pub partitioning: Partitioning,
    pub properties: Properties,
    pub mapping: Mapping,
    /// Holds all this, and the head that it came from, against the operation that read it.
    meter: Meter,
}

impl Contents {
    pub fn read(head: &Head, budget: &Budget) -> Result<Contents> {
        let metadata = &head.metadata;
        let mut meter = Meter::new(budget);
        meter.add(head.heap_bytes() + Properties::heap_bytes_for(&metadata.configuration))?;
        let properties = Properties::new(&metadata.configuration);
        let mapping = properties.mapping(&head.protocol)?;
        let provider = &metadata.format.provider;
        if !provider.is_empty() && !provider.eq_ignore_ascii_case("parquet") {
            bail!(Unsupported, "its data files are in the format `{}`, not Parquet", excerpt(provider));
        }
        if metadata.schema_string.is_empty() {
            bail!(Corrupt, "it has no schema");
        }
        let mut count = |bytes| budget.check_cancelled().and_then(|()| meter.add(bytes));
        let StoredSchema { schema, has_user_type } =
            parse_stored(&metadata.schema_string, mapping, budget.limits(), &mut count).at(|| "schema")?;
        let partitioning = Partitioning::new(&schema, &metadata.partition_columns)?;
        // The partition columns are there again as fields and as keys.
        meter.add(2 * Footprint::of(&partitioning.schema).heap_bytes())?;
        Ok(Contents { schema, has_user_type, partitioning, properties, mapping, meter })
    }

    pub fn heap_bytes(&self) -> usize {
        self.meter.used()
    }
}
