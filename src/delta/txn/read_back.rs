//! Reads a new protocol and metadata as the next reader will, before they are committed.

use super::Transaction;
use crate::delta::action::{Action, Protocol};
use crate::delta::define::Definition;
use crate::delta::log::head::Head;
use crate::delta::log::segment::Segment;
use crate::delta::snapshot::Snapshot;
use crate::error::{ErrorKind, Result, bail};

impl Transaction {
    /// Fails if the table could not be opened at `version`, or would break a rule of the protocol that it kept before.
    pub(super) fn read_back(&self, version: u64, before: Option<&Definition>) -> Result<()> {
        self.check_next_table(version, before).map_err(|error| {
            let error = error.reclassify(ErrorKind::Corrupt, ErrorKind::InvalidInput);
            error.at("the change would leave a table that cannot be used").note("nothing was written")
        })
    }

    fn check_next_table(&self, version: u64, before: Option<&Definition>) -> Result<()> {
        let mut lines = Vec::new();
        Action::Protocol(Protocol::clone(&self.definition.protocol)).write_line(&mut lines);
        Action::Metadata(self.definition.metadata()).write_line(&mut lines);
        let mut protocol = None;
        let mut metadata = None;
        for line in String::from_utf8_lossy(&lines).lines() {
            Action::parse_line(line, &mut |action| {
                match action {
                    Action::Protocol(read) => protocol = Some(read),
                    Action::Metadata(read) => metadata = Some(read.into_owned()),
                    _ => {}
                }
                Ok(())
            })?;
        }
        let (Some(protocol), Some(metadata)) = (protocol, metadata) else {
            bail!(Corrupt, "its protocol or metadata is not read as it was written");
        };
        let head = Head::given(version, protocol, metadata);
        let next = Snapshot::of_head(self.root(), Segment { version, checkpoint: None }, head, &self.budget)?;
        // What another writer got wrong must not block the change, which may be the one that mends it.
        let inherited = before.map(Definition::protocol_faults).unwrap_or_default();
        match Definition::of(&next).protocol_faults().into_iter().find(|fault| !inherited.contains(fault)) {
            Some(fault) => bail!(Corrupt, "{fault}"),
            None => Ok(()),
        }
    }
}
