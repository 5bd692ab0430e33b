//! Deletion vectors: the rows of a data file that no longer count.

mod roaring;
#[cfg(test)]
mod tests;
pub(crate) mod z85;

use std::borrow::Cow;

use byteorder::{BigEndian, ByteOrder};

use super::action::{Action, DeletionVector};
use crate::base::budget::Budget;
use crate::base::row_set::RowSet;
use crate::base::source::{ReadAt, read_range};
use crate::error::{Context, Result, bail, error, excerpt};
use crate::storage::table_store::{TableStore, encode};
use crate::value::text::scalar::uuid_text;

pub(crate) const FILE_VERSION: u8 = 1;
const UUID_CHARACTERS: usize = 20;

impl DeletionVector {
    /// The URI of the vector's file, or nothing if it is inline.
    pub fn uri(&self) -> Result<Option<String>> {
        let text = &self.path_or_inline;
        match &*self.storage_type {
            "i" => Ok(None),
            "p" => Ok(Some(text.clone())),
            "u" => match relative_uri(text) {
                Some(uri) => Ok(Some(uri)),
                None => bail!(Corrupt, "the deletion vector `{}` does not end in a UUID", excerpt(text)),
            },
            other => bail!(Corrupt, "a deletion vector has the unknown storage type `{}`", excerpt(other)),
        }
    }

    /// Reads the vector, and checks its size, checksum and cardinality.
    pub fn load(&self, root: &TableStore, budget: &Budget) -> Result<RowSet> {
        match self.uri()? {
            None => self.load_inline(budget).at(|| "inline deletion vector"),
            Some(uri) => {
                let file = root.open_uri("", &uri)?;
                self.load_stored(&*file, budget)
                    .map_err(|error| error.at(format_args!("deletion vector {uri}")).with_file(&uri))
            }
        }
    }

    fn size(&self) -> Result<usize> {
        usize::try_from(self.size_in_bytes).map_err(|_| error!(Corrupt, "its size is negative"))
    }

    fn load_inline(&self, budget: &Budget) -> Result<RowSet> {
        let _decoded = budget.charge(self.path_or_inline.len())?;
        let Some(padded) = z85::decode(&self.path_or_inline) else { bail!(Corrupt, "it is not Z85") };
        let Some(bytes) = padded.get(..self.size()?) else { bail!(Corrupt, "it is shorter than the log says") };
        self.decode(bytes, budget)
    }

    fn load_stored(&self, file: &dyn ReadAt, budget: &Budget) -> Result<RowSet> {
        // No vector can start at 0, where the version is, so an absent offset means the first.
        let offset = u64::try_from(self.offset.unwrap_or(1)).map_err(|_| error!(Corrupt, "its offset is negative"))?;
        let size = self.size()?;
        // The version byte is read only with the first vector, where that takes no second request.
        let lead = u64::from(offset == 1);
        let stored = read_range(file, offset - lead, lead + size as u64 + 8, budget)?;
        let (version, framed) = stored.split_at(lead as usize);
        if let Some(version) = version.first().filter(|version| **version != FILE_VERSION) {
            bail!(Corrupt, "its file has the unknown format version {version}");
        }
        let stored_size = BigEndian::read_u32(framed);
        if stored_size as usize != size {
            bail!(Corrupt, "it has {stored_size} bytes, but the log says {size}");
        }
        let (bytes, checksum) = framed[4..].split_at(size);
        if crc32fast::hash(bytes) != BigEndian::read_u32(checksum) {
            bail!(Corrupt, "its checksum does not match");
        }
        self.decode(bytes, budget)
    }

    fn decode(&self, bytes: &[u8], budget: &Budget) -> Result<RowSet> {
        let rows = RowSet::from_bytes(bytes, budget)?;
        if u64::try_from(self.cardinality) != Ok(rows.len()) {
            bail!(Corrupt, "it has {} rows, but the log says {}", rows.len(), self.cardinality);
        }
        Ok(rows)
    }
}

impl Action<'_> {
    /// The URIs of the data, change and deletion vector files that the action names.
    pub fn file_uris(&self) -> Result<impl Iterator<Item = Cow<'_, str>>> {
        let uris = match self {
            Action::Add(add) => Some(file_uris(&add.path, add.deletion_vector.as_ref())?),
            Action::Remove(remove) => Some(file_uris(&remove.path, remove.deletion_vector.as_ref())?),
            Action::Cdc(cdc) => Some(file_uris(&cdc.path, None)?),
            _ => None,
        };
        Ok(uris.into_iter().flatten())
    }
}

/// The URI of a data file, and then that of its deletion vector if it has a file.
pub(crate) fn file_uris<'a>(
    uri: &'a str,
    vector: Option<&DeletionVector>,
) -> Result<impl Iterator<Item = Cow<'a, str>> + use<'a>> {
    let vector_uri = match vector {
        Some(vector) => vector.uri()?,
        None => None,
    };
    Ok([Cow::Borrowed(uri)].into_iter().chain(vector_uri.map(Cow::Owned)))
}

fn relative_uri(text: &str) -> Option<String> {
    let (directory, uuid) = text.split_at_checked(text.len().checked_sub(UUID_CHARACTERS)?)?;
    let uuid = uuid_text(z85::decode(uuid)?.try_into().ok()?);
    let slash = if directory.is_empty() { "" } else { "/" };
    Some(format!("{}{slash}deletion_vector_{}.bin", encode(directory), str::from_utf8(&uuid).ok()?))
}
