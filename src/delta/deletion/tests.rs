//! Reading and writing deletion vectors, sound and damaged.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{ErrorKind, Limits, MemoryStorage, Options, Storage};

const MAGIC: &str = "d1d33964";
/// Both from CRoaring: an array, then a run and arrays in two buckets.
const SIX_ROWS: &str = "0100000000000000000000003a3000000100000000000500100000000300040007000b0012001d00";
const TWO_BUCKETS: &str = "0200000000000000000000003b30010001000009000100000001000a0009007011\
                           010000003a3000000100000000000000100000000500";

fn stored(bitmap: &str) -> Vec<u8> {
    let hex = format!("{MAGIC}{bitmap}");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn set_of(rows: impl IntoIterator<Item = u64>) -> RowSet {
    let mut set = RowSet::new(&Budget::default());
    rows.into_iter().for_each(|row| assert!(set.insert(row).unwrap()));
    set
}

fn rows_of(set: &RowSet) -> Vec<u64> {
    set.iter_from(0).collect()
}

fn descriptor(storage_type: &str, path_or_inline: &str, offset: Option<i32>) -> DeletionVector {
    let storage_type = storage_type.into();
    let path_or_inline = path_or_inline.into();
    DeletionVector { storage_type, path_or_inline, offset, size_in_bytes: 44, cardinality: 6 }
}

fn load(descriptor: &DeletionVector, path: &str, file: &[u8]) -> Result<Vec<u64>> {
    let storage = MemoryStorage::new();
    storage.put_if_absent(path, file)?;
    descriptor.load(&TableStore::new(Arc::new(storage), Options::new()), &Budget::default()).map(|set| rows_of(&set))
}

fn file_of_two_vectors() -> Vec<u8> {
    let data = stored(SIX_ROWS);
    let framed = [&44u32.to_be_bytes(), &*data, &crc32fast::hash(&data).to_be_bytes()].concat();
    [&[1], &*framed, &framed].concat()
}

#[test]
fn z85_matches_the_example_of_its_specification() {
    let bytes = [0x86, 0x4f, 0xd2, 0x6f, 0xb5, 0x59, 0xf7, 0x5b];
    assert_eq!(z85::encode(&bytes), "HelloWorld");
    assert_eq!(z85::decode("HelloWorld").unwrap(), bytes);
    assert_eq!([z85::decode("Hell"), z85::decode("He lo"), z85::decode("#####")], [None, None, None]);
}

#[test]
fn a_short_last_group_of_z85_may_be_marked_instead_of_padded() {
    assert_eq!(z85::decode("Hello###11").unwrap(), [0x86, 0x4f, 0xd2, 0x6f, 85 + 1]);
    assert_eq!(z85::decode("##031").unwrap(), [1, 0]);
    assert_eq!(z85::decode("#0001").unwrap(), [0, 0, 1]);
    assert_eq!([z85::decode("###31"), z85::decode("###11Hello"), z85::decode("####0")], [None, None, None]);
}

#[test]
fn every_kind_of_container_is_stored_as_croaring_stores_it() {
    let budget = Budget::default();
    let two_buckets = (10..20).chain([70_000, (1 << 32) + 5]).collect();
    for (bitmap, rows) in [(SIX_ROWS, vec![3, 4, 7, 11, 18, 29]), (TWO_BUCKETS, two_buckets)] {
        assert_eq!(rows_of(&RowSet::from_bytes(&stored(bitmap), &budget).unwrap()), rows);
        assert_eq!(*set_of(rows).to_bytes(&budget).unwrap(), stored(bitmap));
    }
    let all_kinds = set_of((0..20_000).step_by(2).chain(65_536..200_000).chain([300_000]));
    let bytes = all_kinds.to_bytes(&budget).unwrap();
    assert_eq!((bytes.len() - 4, crc32fast::hash(&bytes[4..])), (8269, 0xcf21_6174));
    assert_eq!(rows_of(&RowSet::from_bytes(&bytes, &budget).unwrap()), rows_of(&all_kinds));
}

#[test]
fn a_vector_is_found_inline_by_uuid_and_by_absolute_path() {
    // The name and its encoding are the example in the protocol.
    let path = "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin";
    for found in [
        descriptor("i", &z85::encode(&stored(SIX_ROWS)), None),
        descriptor("u", "ab^-aqEH.-t@S}K{vb[*k^", None),
        descriptor("u", "ab^-aqEH.-t@S}K{vb[*k^", Some(53)),
        descriptor("p", &format!("memory:///table/{path}"), Some(1)),
    ] {
        assert_eq!(load(&found, path, &file_of_two_vectors()).unwrap(), [3, 4, 7, 11, 18, 29]);
    }
    let outside = load(&descriptor("u", "..^-aqEH.-t@S}K{vb[*k^", None), path, b"").unwrap_err();
    assert_eq!(outside.kind(), ErrorKind::LimitExceeded);
}

#[test]
fn any_damage_to_a_stored_vector_is_an_error() {
    let good = descriptor("p", "v.bin", Some(1));
    let file = file_of_two_vectors();
    for at in 0..53 {
        let mut flipped = file.clone();
        flipped[at] ^= 4;
        assert_eq!(load(&good, "v.bin", &flipped).unwrap_err().kind(), ErrorKind::Corrupt);
        assert_eq!(load(&good, "v.bin", &file[..at]).unwrap_err().kind(), ErrorKind::Corrupt);
    }
    let miscounted = load(&DeletionVector { cardinality: 5, ..good }, "v.bin", &file).unwrap_err();
    assert_eq!(miscounted.to_string(), "deletion vector v.bin: it has 6 rows, but the log says 5");
}

#[test]
fn runs_stay_runs_and_everything_is_charged() {
    let small = || Budget::new(Limits { memory: 4000, ..Limits::default() }, crate::Cancel::new());
    let stored = |set: RowSet| set.to_bytes(&Budget::default()).unwrap();
    assert_eq!(RowSet::from_bytes(&stored(set_of(0..500_000)), &small()).unwrap().len(), 500_000);
    let scattered = RowSet::from_bytes(&stored(set_of((0..20_000).step_by(2))), &small());
    assert_eq!(scattered.unwrap_err().kind(), ErrorKind::LimitExceeded);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_row_set_behaves_as_an_ordered_set(
        stretches in prop::collection::vec((0..200_000u64, 1..5000usize, 1..4usize), 0..6),
        from in 0..200_000u64,
    ) {
        let mut model = BTreeSet::new();
        let mut set = set_of([]);
        for (start, len, step) in stretches {
            model.extend((start..).step_by(step).take(len));
            set.union_with(&set_of((start..).step_by(step).take(len))).unwrap();
        }
        let reread = RowSet::from_bytes(&set.to_bytes(&Budget::default()).unwrap(), &Budget::default()).unwrap();
        for set in [set, reread] {
            prop_assert_eq!((set.len(), set.last()), (model.len() as u64, model.last().copied()));
            prop_assert!(set.iter_from(from).eq(model.range(from..).copied()));
            prop_assert!((from..from + 500).all(|row| set.contains(row) == model.contains(&row)));
        }
    }

    #[test]
    fn a_changed_bitmap_is_refused_or_consistent(changes in prop::collection::vec((4..59usize, any::<u8>()), 1..4)) {
        let mut bytes = stored(TWO_BUCKETS);
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        if let Ok(set) = RowSet::from_bytes(&bytes, &Budget::default()) {
            prop_assert_eq!(rows_of(&set).len() as u64, set.len());
        }
    }
}
