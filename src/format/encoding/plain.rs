//! PLAIN: values back to back. Each function takes its bytes from the front of `rest`.

use std::ops::Range;

use super::cut_short;
use crate::base::budget::Buffer;
use crate::base::values::{ByteArrays, Values, append_short};
use crate::error::Result;
use crate::format::schema::Physical;

/// Appends `count` values of any type but boolean.
pub(crate) fn read(
    page: &[u8],
    rest: &mut Range<usize>,
    physical: Physical,
    count: usize,
    out: &mut Values,
) -> Result<()> {
    let start = rest.start;
    skip(page, rest, physical, count)?;
    let bytes = &page[start..rest.start];
    match (out, physical.width()) {
        (Values::Int32(out), _) => read_numbers(bytes, out, i32::from_le_bytes),
        (Values::Int64(out), _) => read_numbers(bytes, out, i64::from_le_bytes),
        (Values::Float(out), _) => read_numbers(bytes, out, f32::from_le_bytes),
        (Values::Double(out), _) => read_numbers(bytes, out, f64::from_le_bytes),
        (Values::Bytes(out), Some(width)) => {
            let (ends, data) = out.room(count, bytes.len())?;
            ends.extend((1..=count).map(|number| (data.len() + number * width) as u32));
            data.extend_from_slice(bytes);
            Ok(())
        }
        (Values::Bytes(out), None) => read_byte_arrays(&page[start..], count, bytes.len() - 4 * count, out),
        _ => Err(cut_short()),
    }
}

pub(crate) fn skip(page: &[u8], rest: &mut Range<usize>, physical: Physical, count: usize) -> Result<()> {
    let mut bytes = &page[rest.clone()];
    match physical.width() {
        Some(width) => bytes = count.checked_mul(width).and_then(|len| bytes.get(len..)).ok_or_else(cut_short)?,
        None => {
            for _ in 0..count {
                let (len, after) = bytes.split_first_chunk().ok_or_else(cut_short)?;
                bytes = after.get(u32::from_le_bytes(*len) as usize..).ok_or_else(cut_short)?;
            }
        }
    }
    rest.start = rest.end - bytes.len();
    Ok(())
}

/// How many of the next `count` byte arrays fit in `room` bytes.
pub(crate) fn arrays_within(bytes: &[u8], count: usize, room: usize) -> usize {
    let mut rest = 0..bytes.len().min(room);
    (0..count).take_while(|_| skip_array(bytes, &mut rest)).count()
}

fn skip_array(page: &[u8], rest: &mut Range<usize>) -> bool {
    let Some((len, after)) = page[rest.clone()].split_first_chunk() else { return false };
    let len = u32::from_le_bytes(*len) as usize;
    if len > after.len() {
        return false;
    }
    rest.start += 4 + len;
    true
}

fn read_numbers<T, const N: usize>(bytes: &[u8], out: &mut Buffer<T>, convert: impl Fn([u8; N]) -> T) -> Result<()> {
    out.extend(bytes.as_chunks().0.iter().map(|chunk| convert(*chunk)))
}

/// The lengths have been checked, and sum to `total`.
fn read_byte_arrays(mut bytes: &[u8], count: usize, total: usize, out: &mut ByteArrays) -> Result<()> {
    let (ends, data) = out.room(count, total + 64)?;
    for _ in 0..count {
        let (len, after) = bytes.split_first_chunk().ok_or_else(cut_short)?;
        let len = u32::from_le_bytes(*len) as usize;
        append_short::<64>(data, after, len);
        ends.push(data.len() as u32);
        bytes = &after[len..];
    }
    Ok(())
}
