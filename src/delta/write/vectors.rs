//! Writes the deletion vectors of one operation, many to a file.

use super::staging::{StagedFile, Staging};
use crate::base::budget::Budget;
use crate::base::row_set::RowSet;
use crate::delta::action::DeletionVector;
use crate::delta::deletion::{FILE_VERSION, z85};
use crate::error::{Result, error};
use crate::sys::random::new_uuid;

/// A vector file lives as long as any vector in it, so a large one would keep much that is dead.
const FILE_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct VectorWriter {
    /// With its UUID in Z85, and its length so far.
    open: Option<(StagedFile, String, usize)>,
}

impl VectorWriter {
    pub fn write(&mut self, rows: &RowSet, staging: &Staging, budget: &Budget) -> Result<DeletionVector> {
        self.open.take_if(|(_, _, len)| *len >= FILE_BYTES).map_or(Ok(()), |(full, ..)| full.finish())?;
        let (file, name, len) = match &mut self.open {
            Some(open) => open,
            None => {
                let uuid = new_uuid()?;
                let mut file = staging.create(format!("deletion_vector_{uuid}.bin"))?;
                file.write(&[FILE_VERSION])?;
                self.open.insert((file, z85::encode(uuid.as_bytes()), 1))
            }
        };
        let bytes = rows.to_bytes(budget)?;
        let size_in_bytes =
            i32::try_from(bytes.len()).map_err(|_| error!(LimitExceeded, "a deletion vector would exceed 2 GiB"))?;
        [&size_in_bytes.to_be_bytes(), &*bytes, &crc32fast::hash(&bytes).to_be_bytes()]
            .into_iter()
            .try_for_each(|part| file.write(part))?;
        let offset = Some(std::mem::replace(len, *len + 8 + bytes.len()) as i32);
        Ok(DeletionVector {
            storage_type: "u".to_owned(),
            path_or_inline: name.clone(),
            offset,
            size_in_bytes,
            cardinality: rows.len() as i64,
        })
    }

    pub fn finish(self) -> Result<()> {
        self.open.map_or(Ok(()), |(file, ..)| file.finish())
    }
}
