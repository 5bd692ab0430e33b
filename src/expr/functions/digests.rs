//! Message digests, in hexadecimal, and `xxhash64`.

use sha2::Digest;

use super::Parameter::{Any, Bytes, Whole};
use super::encoding::hex;
use super::hash::{hash_arguments, hashable};
use super::{Function, Returns, TEXT, function};
use crate::value::owned::Value;
use crate::value::types::DataType;

pub(super) static FUNCTIONS: &[Function] = &[
    function("md5", &[Bytes], TEXT, |call| Ok(digest::<md5::Md5>(call.bytes(0)))),
    function("sha1", &[Bytes], TEXT, |call| Ok(digest::<sha1::Sha1>(call.bytes(0)))),
    function("sha2", &[Bytes, Whole], TEXT, |call| {
        Ok(match call.whole(1) {
            224 => digest::<sha2::Sha224>(call.bytes(0)),
            0 | 256 => digest::<sha2::Sha256>(call.bytes(0)),
            384 => digest::<sha2::Sha384>(call.bytes(0)),
            512 => digest::<sha2::Sha512>(call.bytes(0)),
            _ => Value::Null,
        })
    }),
    function("xxhash64", &[Any, Any], Returns::By(|args| hashable(args, DataType::Long)), |call| {
        Ok((hash_arguments(call, twox_hash::XxHash64::oneshot)? as i64).into())
    })
    .last_repeated()
    .taking_nulls(),
];

fn digest<D: Digest>(bytes: &[u8]) -> Value {
    hex(&D::digest(bytes)).into()
}
