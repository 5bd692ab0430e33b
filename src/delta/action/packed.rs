//! An add as bytes for a temporary file, which take no parsing or escaping.

use std::borrow::Cow;

use super::{Add, DeletionVector, StatsText, TextMap};
use crate::base::budget::Buffer;
use crate::error::{Result, error};
use crate::value::packed::{pack_bytes, pack_integer, unpack_bytes, unpack_integer};

pub(crate) trait Packed<'a>: Sized {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()>;

    /// Takes what `pack` wrote from the front of `bytes`.
    fn unpack(bytes: &mut &'a [u8]) -> Result<Self>;
}

impl Packed<'_> for i64 {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_integer(out, *self)
    }

    fn unpack(bytes: &mut &[u8]) -> Result<Self> {
        unpack_integer(bytes)
    }
}

impl Packed<'_> for i32 {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_integer(out, i64::from(*self))
    }

    fn unpack(bytes: &mut &[u8]) -> Result<Self> {
        Ok(unpack_integer(bytes)? as i32)
    }
}

impl Packed<'_> for bool {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_integer(out, i64::from(*self))
    }

    fn unpack(bytes: &mut &[u8]) -> Result<Self> {
        Ok(unpack_integer(bytes)? != 0)
    }
}

impl<'a> Packed<'a> for Cow<'a, str> {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_bytes(out, self.as_bytes())
    }

    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(unpack_bytes(bytes)?);
        text.map(Cow::Borrowed).map_err(|_| error!(Io, "a temporary file did not read back as it was written"))
    }
}

impl Packed<'_> for String {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_bytes(out, self.as_bytes())
    }

    fn unpack(bytes: &mut &[u8]) -> Result<Self> {
        Cow::unpack(bytes).map(Cow::into_owned)
    }
}

impl<'a, T: Packed<'a>> Packed<'a> for Option<T> {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        self.is_some().pack(out)?;
        self.as_ref().map_or(Ok(()), |value| value.pack(out))
    }

    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        if bool::unpack(bytes)? { T::unpack(bytes).map(Some) } else { Ok(None) }
    }
}

impl<'a> Packed<'a> for TextMap<'a> {
    fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
        pack_integer(out, self.0.len() as i64)?;
        for (key, value) in &self.0 {
            key.pack(out)?;
            value.pack(out)?;
        }
        Ok(())
    }

    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        let mut entries = Vec::new();
        for _ in 0..unpack_integer(bytes)? {
            entries.push((Packed::unpack(bytes)?, Packed::unpack(bytes)?));
        }
        Ok(TextMap(entries))
    }
}

/// Packs a struct field by field. It does not compile if one is left out.
macro_rules! packed_fields {
    ($type:ty: $($field:ident),*) => {
        impl<'a> Packed<'a> for $type {
            fn pack(&self, out: &mut Buffer<u8>) -> Result<()> {
                $(self.$field.pack(out)?;)*
                Ok(())
            }

            fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
                Ok(Self { $($field: Packed::unpack(bytes)?,)* })
            }
        }
    };
}

packed_fields!(StatsText<'a>: text, is_quoted);
packed_fields!(DeletionVector: storage_type, path_or_inline, offset, size_in_bytes, cardinality);
packed_fields!(
    Add<'a>: path, partition_values, size, modification_time, data_change, stats, tags, deletion_vector, base_row_id,
    default_row_commit_version, clustering_provider
);
