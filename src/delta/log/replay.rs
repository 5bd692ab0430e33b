//! Reconciles a segment, newest first: the first action met for a file, an application or a domain counts.
//!
//! Only the keys from commits are remembered. A checkpoint is reconciled already, so it streams past them.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use super::checkpoint::{Piece, Pieces, Wanted, open_commits, open_part, open_sidecar};
use super::segment::Segment;
use crate::base::BoxedIter;
use crate::base::budget::{Budget, Buffer};
use crate::base::meter::Meter;
use crate::delta::action::{Action, DeletionVector};
use crate::delta::key_set::{Key, KeySet};
use crate::error::{Error, Result};
use crate::storage::table_store::{Place, TableStore};

/// What the name of a sidecar costs in a list beyond its text.
const NAME_OVERHEAD: usize = 64;
/// How often one replay moves to another segment. Each move takes another log clean-up.
const MOST_SWITCHES: usize = 100;

/// Makes something of an action, on any thread, and gives the bytes that it holds on the heap.
///
/// It is also called for actions that turn out to be superseded; their results, errors too, are dropped.
/// `S` is scratch space that one thread uses at a time.
pub(crate) type Mapper<'m, S, T> = &'m (dyn Fn(&mut S, Action<'_>) -> Result<Option<(T, usize)>> + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Commit,
    Checkpoint,
}

/// What one piece gave.
struct Outputs<T> {
    items: Buffer<Option<Result<T>>>,
    /// For a commit, the key of each item.
    keys: Buffer<Option<Key>>,
    sidecars: Vec<String>,
    meter: Meter,
}

/// Hands `consume` what `map` makes of each action that counts, in an order that does not depend on threads.
///
/// Actions without a key (all but add, remove, txn and domainMetadata) are passed on whenever they occur in a commit.
/// If a file fails, `find_again` may give other files of the same version, and the replay goes on with those.
pub(crate) fn replay<S: Default + Send, T: Send>(
    root: &TableStore,
    segment: &Segment,
    find_again: &dyn Fn(&Segment, Error) -> Result<Segment>,
    wanted: Wanted<'_>,
    budget: &Budget,
    map: Mapper<'_, S, T>,
    consume: &mut dyn FnMut(T, Origin) -> Result<()>,
) -> Result<()> {
    let run = Run { root, budget, map, scratch: Mutex::new(Vec::new()) };
    let mut seen = KeySet::new(budget);
    let mut segment = Cow::Borrowed(segment);
    let mut switches = 0;
    loop {
        let mut has_consumer_failed = false;
        let mut is_in_checkpoint = false;
        let outcome = run.read_segment(&segment, wanted, &mut seen, &mut |item, origin| {
            is_in_checkpoint |= origin == Origin::Checkpoint;
            let consumed = item.and_then(|item| consume(item, origin));
            has_consumer_failed |= consumed.is_err();
            consumed
        });
        let failure = match outcome {
            Err(failure) if !has_consumer_failed && switches < MOST_SWITCHES => failure,
            outcome => return outcome,
        };
        let next = find_again(&segment, failure)?;
        // A replay cannot resume once a checkpoint has given actions: `seen` holds only the keys from commits.
        if is_in_checkpoint {
            return Err(segment.outdated(root));
        }
        segment = Cow::Owned(next);
        switches += 1;
    }
}

struct Run<'a, S, T> {
    root: &'a TableStore,
    budget: &'a Budget,
    map: Mapper<'a, S, T>,
    scratch: Mutex<Vec<S>>,
}

impl<S: Default + Send, T: Send> Run<'_, S, T> {
    /// Passes on the actions whose keys are not in `seen`, and adds the keys from commits to it.
    fn read_segment(
        &self,
        segment: &Segment,
        wanted: Wanted<'_>,
        seen: &mut KeySet,
        consume: &mut dyn FnMut(Result<T>, Origin) -> Result<()>,
    ) -> Result<()> {
        let root = self.root;
        let budget = self.budget;
        self.read(open_commits(root, segment.commits(), budget), None, &mut |outputs| {
            for (item, key) in outputs.items.iter_mut().zip(outputs.keys.iter()) {
                if let Some(key) = key
                    && !seen.insert(*key)?
                {
                    continue;
                }
                if let Some(item) = item.take() {
                    consume(item, Origin::Commit)?;
                }
            }
            Ok(())
        })?;

        let Some(checkpoint) = &segment.checkpoint else { return Ok(()) };
        let mut pass_on = |outputs: &mut Outputs<T>| {
            for item in outputs.items.iter_mut().filter_map(Option::take) {
                consume(item, Origin::Checkpoint)?;
            }
            Ok(())
        };
        let keys = [wanted.keys, &["sidecar"]].concat();
        let parts = checkpoint.paths.iter().map(|path| open_part(root, path, Wanted { keys: &keys, ..wanted }, budget));
        let mut sidecars = Vec::new();
        let mut distinct = KeySet::new(budget);
        let mut held = Meter::new(budget);
        self.read(Box::new(parts), Some(seen), &mut |outputs| {
            for uri in outputs.sidecars.drain(..) {
                held.add(uri.len() + NAME_OVERHEAD)?;
                // A sidecar that is named twice must not give its files twice.
                if distinct.insert(Key::of(root.locate(super::SIDECAR_DIRECTORY, &uri)?.as_str()))? {
                    sidecars.push(uri);
                }
            }
            pass_on(outputs)
        })?;
        let sidecars = sidecars.iter().map(|uri| open_sidecar(root, uri, wanted, budget));
        self.read(Box::new(sidecars), Some(seen), &mut pass_on)
    }

    /// `newer` holds the keys of all commits when a checkpoint is read. For commits, only `consume` can know them.
    fn read<'a>(
        &self,
        files: BoxedIter<'_, Result<Pieces<'a>>>,
        newer: Option<&KeySet>,
        consume: &mut dyn FnMut(&mut Outputs<T>) -> Result<()>,
    ) -> Result<()> {
        let pool = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let transform = |piece: Piece| {
            let mut scratch = pool().pop().unwrap_or_default();
            let outputs = self.map_piece(&piece, newer, &mut scratch)?;
            pool().push(scratch);
            let bytes = outputs.meter.used() + size_of_val(&*outputs.items) + size_of_val(&*outputs.keys);
            Ok((outputs, bytes))
        };
        self.root.workers(self.budget).map_streams(files, transform, |mut outputs| {
            consume(&mut outputs)?;
            Ok(true)
        })
    }

    fn map_piece(&self, piece: &Piece, newer: Option<&KeySet>, scratch: &mut S) -> Result<Outputs<T>> {
        let items = Buffer::new(self.budget);
        let keys = Buffer::new(self.budget);
        let mut outputs = Outputs { items, keys, sidecars: Vec::new(), meter: Meter::new(self.budget) };
        piece.visit(&mut |action| {
            match (newer, &action) {
                (None, _) => outputs.keys.push(key(self.root, &action))?,
                (Some(_), Action::Sidecar(sidecar)) => {
                    outputs.sidecars.push(sidecar.path.clone());
                    return outputs.meter.add(sidecar.path.len() + NAME_OVERHEAD);
                }
                (Some(newer), _) if newer.is_empty() => {}
                (Some(newer), _) if key(self.root, &action).is_some_and(|key| newer.contains(key)) => return Ok(()),
                (Some(_), _) => {}
            }
            let (item, bytes) = match (self.map)(scratch, action) {
                Ok(Some((item, bytes))) => (Some(Ok(item)), bytes),
                Ok(None) => (None, 0),
                Err(error) => (Some(Err(error)), 512),
            };
            outputs.meter.add(bytes)?;
            outputs.items.push(item)
        })?;
        Ok(outputs)
    }
}

/// What an action is about. No path holds a NUL, so the kinds of key cannot collide.
fn key(root: &TableStore, action: &Action<'_>) -> Option<Key> {
    let text = match action {
        Action::Add(add) => file_key(root, &add.path, add.deletion_vector.as_ref()),
        Action::Remove(remove) => file_key(root, &remove.path, remove.deletion_vector.as_ref()),
        Action::Txn(txn) => format!("\0txn {}", txn.app_id).into(),
        Action::Domain(domain) => format!("\0domain {}", domain.domain).into(),
        _ => return None,
    };
    Some(Key::of(&text))
}

/// Identifies a logical file, however its writer spelled the path.
pub(crate) fn file_key<'a>(root: &TableStore, uri: &'a str, vector: Option<&DeletionVector>) -> Cow<'a, str> {
    let path = match root.locate("", uri) {
        Ok(Place::Inside(path)) => path,
        Ok(Place::Outside(location)) => location.into(),
        // Such a path is an error only if its file is still live, and that is raised where it is used.
        Err(_) => format!("\0path {uri}").into(),
    };
    match vector {
        None => path,
        Some(DeletionVector { storage_type, path_or_inline, offset, .. }) => {
            format!("{path}\0{storage_type}{path_or_inline}\0{offset:?}").into()
        }
    }
}
