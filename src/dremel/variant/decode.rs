use crate::error::{Result, bail};

pub(super) fn validate(_metadata: &[u8], _value: &[u8]) -> Result<()> {
    bail!(Unsupported, "variant values are not supported")
}

pub(super) fn write_json(_metadata: &[u8], _value: &[u8], _out: &mut Vec<u8>) {}
