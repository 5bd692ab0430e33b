//! Random bytes from the operating system.

use crate::error::{Result, error};

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| error!(Io, "the system gave no random bytes: {cause}"))?;
    Ok(bytes)
}

pub(crate) fn new_uuid() -> Result<uuid::Uuid> {
    Ok(uuid::Builder::from_random_bytes(random_bytes()?).into_uuid())
}
