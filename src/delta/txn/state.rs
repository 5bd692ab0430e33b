//! The parts of a table's state that only writers need.

use std::collections::HashMap;

use crate::delta::action::Action;
use crate::delta::log::checkpoint::Detail;
use crate::delta::snapshot::Snapshot;
use crate::error::{Result, error};
use crate::format::budget::Budget;

pub(crate) const ROW_TRACKING_DOMAIN: &str = "delta.rowTracking";
pub(crate) const CLUSTERING_DOMAIN: &str = "delta.clustering";

#[derive(Default)]
pub(crate) struct SideState {
    /// The version that each application has reached.
    pub apps: HashMap<String, i64>,
    /// The configuration of each live domain.
    pub domains: HashMap<String, String>,
}

impl SideState {
    pub fn of(snapshot: &Snapshot, budget: &Budget) -> Result<SideState> {
        let (mut state, mut charge) = (SideState::default(), budget.charge(0)?);
        snapshot.visit_state(&["txn", "domainMetadata"], Detail::Files, budget, &mut |action| {
            charge.grow(128 + action.weight())?;
            match action {
                Action::Txn(txn) => drop(state.apps.insert(txn.app_id, txn.version)),
                Action::Domain(domain) if !domain.removed => {
                    drop(state.domains.insert(domain.domain, domain.configuration))
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(state)
    }

    fn setting<T>(&self, domain: &str, read: impl Fn(&serde_json::Value) -> Option<T>) -> Result<Option<T>> {
        let parse = |json: &String| serde_json::from_str(json).ok().and_then(|json| read(&json));
        self.domains
            .get(domain)
            .map(|json| parse(json).ok_or_else(|| error!(Corrupt, "the domain `{domain}` is malformed")))
            .transpose()
    }

    /// The highest row id given out, or -1.
    pub fn last_row_id(&self) -> Result<i64> {
        Ok(self.setting(ROW_TRACKING_DOMAIN, |json| json["rowIdHighWaterMark"].as_i64())?.unwrap_or(-1))
    }

    /// Spark writes each column as a list of names; the protocol's example has a plain name.
    pub fn clustering_columns(&self) -> Result<Vec<Vec<String>>> {
        let path = |column: &serde_json::Value| {
            let names = column.as_array().map_or(std::slice::from_ref(column), Vec::as_slice);
            names.iter().map(|name| name.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
        };
        Ok(self
            .setting(CLUSTERING_DOMAIN, |json| json["clusteringColumns"].as_array()?.iter().map(path).collect())?
            .unwrap_or_default())
    }
}
