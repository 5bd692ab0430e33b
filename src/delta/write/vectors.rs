//! Writes the deletion vectors of one operation, many to a file.

use super::staging::{StagedFile, Staging};
use crate::base::budget::Budget;
use crate::base::row_set::RowSet;
use crate::delta::action::DeletionVector;
use crate::delta::deletion::{FILE_VERSION, z85};
use crate::error::{Result, error};
use crate::sys::random::new_uuid;

/// The size at which a vector file is ended. One live vector keeps the whole file, so it should not be large.
const FILE_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct VectorWriter {
    open: Option<VectorFile>,
}

struct VectorFile {
    file: StagedFile,
    /// The UUID of its name, in Z85.
    uuid: String,
    len: usize,
}

impl VectorWriter {
    pub fn write(&mut self, rows: &RowSet, staging: &Staging, budget: &Budget) -> Result<DeletionVector> {
        if let Some(full) = self.open.take_if(|open| open.len >= FILE_BYTES) {
            full.file.finish()?;
        }
        let VectorFile { file, uuid, len } = match &mut self.open {
            Some(open) => open,
            None => {
                let uuid = new_uuid()?;
                let mut file = staging.create(format!("deletion_vector_{uuid}.bin"))?;
                file.write(&[FILE_VERSION])?;
                self.open.insert(VectorFile { file, uuid: z85::encode(uuid.as_bytes()), len: 1 })
            }
        };
        let bytes = rows.to_bytes(budget)?;
        let size_in_bytes =
            i32::try_from(bytes.len()).map_err(|_| error!(LimitExceeded, "a deletion vector would exceed 2 GiB"))?;
        file.write(&size_in_bytes.to_be_bytes())?;
        file.write(&bytes)?;
        file.write(&crc32fast::hash(&bytes).to_be_bytes())?;
        let offset = Some(*len as i32);
        *len += 8 + bytes.len();
        Ok(DeletionVector {
            storage_type: "u".to_owned(),
            path_or_inline: uuid.clone(),
            offset,
            size_in_bytes,
            cardinality: rows.len() as i64,
        })
    }

    pub fn finish(self) -> Result<()> {
        let Some(open) = self.open else { return Ok(()) };
        open.file.finish()
    }
}
