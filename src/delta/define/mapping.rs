//! Gives columns their physical names and ids.

use super::Definition;
use super::settings::{MAX_COLUMN_ID, ROW_ID_COLUMN, ROW_TRACKING, ROW_VERSION_COLUMN};
use crate::delta::properties::{MAPPING_MODE, Mapping};
use crate::delta::schema_json::{COLUMN_ID, PHYSICAL_NAME};
use crate::error::{Result, bail};
use crate::json::document::json_string;
use crate::sys::random::new_uuid;
use crate::value::fields::for_each_field;

impl Definition {
    /// Gives each field without a physical name a name and an id, in place of any mapping metadata it came with.
    pub(super) fn assign_mapping(&mut self, before: Option<&Definition>) -> Result<()> {
        let old = before.map(Definition::mapping).transpose()?;
        let new = self.mapping()?;
        let is_upgrade = (old, new) == (Some(Mapping::None), Mapping::Name);
        if old.is_some_and(|old| old != new) && !is_upgrade {
            bail!(InvalidInput, "on an existing table, `{MAPPING_MODE}` can only go from `none` to `name`");
        }
        if new == Mapping::None {
            if before.is_none() {
                self.schema = self.schema.map_fields(&mut |mut field| {
                    field.metadata.retain(|key, _| !key.starts_with("delta.columnMapping."));
                    field
                });
            }
            return Ok(());
        }
        if before.is_none() {
            self.schema = self.schema.without_mapping();
        }
        let mut last_id = self.properties.get(&MAX_COLUMN_ID)?;
        for_each_field(&self.schema, &mut |_, field| {
            last_id = last_id.max(field.stored_id.map_or(0, |id| id.unsigned_abs().into()));
            Ok(())
        })?;
        let mut failure = None;
        self.schema = self.schema.map_fields(&mut |mut field| {
            if field.stored_name.is_none() {
                let name = if is_upgrade {
                    // The files of an existing table have the names that its columns had.
                    field.name.clone()
                } else {
                    match new_uuid() {
                        Ok(uuid) => format!("col-{uuid}"),
                        Err(error) => {
                            failure = Some(error);
                            return field;
                        }
                    }
                };
                last_id = last_id.saturating_add(1);
                field.metadata.insert(PHYSICAL_NAME.to_owned(), json_string(&name));
                field.metadata.insert(COLUMN_ID.to_owned(), last_id.to_string());
            }
            field
        });
        if let Some(error) = failure {
            return Err(error);
        }
        if i32::try_from(last_id).is_err() {
            bail!(Unsupported, "the table has used up its column ids");
        }
        self.properties.0.insert(MAX_COLUMN_ID.key.to_owned(), last_id.to_string());
        Ok(())
    }

    /// Names the hidden columns in which rewritten files keep their rows' ids and commit versions.
    pub(super) fn name_row_tracking_columns(&mut self) -> Result<()> {
        for (key, stem) in [(ROW_ID_COLUMN, "_row-id-col"), (ROW_VERSION_COLUMN, "_row-commit-version-col")] {
            if self.properties.get(&ROW_TRACKING)? && !self.properties.0.contains_key(key) {
                self.properties.0.insert(key.to_owned(), format!("{stem}-{}", new_uuid()?));
            }
        }
        Ok(())
    }
}
