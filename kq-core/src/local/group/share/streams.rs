//! A member's results on their way to another store.
//!
//! Each transaction is noted in the group's register before the other store commits it, and settled
//! there afterwards. Whoever next takes a partition of a transaction that was never settled asks the
//! other store for its outcome first.

use std::collections::BTreeMap;

use super::Share;
use crate::commit::Commit;
use crate::destination::{Destination, StreamWriter};
use crate::local::format::forwarding::Stream;
use crate::local::format::offsets::Offsets;
use crate::local::group::Member;
use crate::step::NO_OUTPUT;
use crate::{Error, ErrorKind, GroupName, NewRecord, PartitionId, Result};

/// The stream that a member stores its results in, for as long as it owns that stream's anchor.
pub(super) struct OpenStream {
    pub stream: Stream,
    writer: StreamWriter,
}

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Synced,
    Unsynced,
}

impl Share {
    /// Adds a result to the transaction that the next commit ends.
    #[inline]
    pub fn forward(&mut self, member: &Member, record: &NewRecord<'_>) -> Result<()> {
        if let Some(open) = &mut self.open_stream {
            return open.writer.append(record);
        }
        let open = self.open_stream(member)?;
        self.open_stream.insert(open).writer.append(record)
    }

    pub fn is_forwarding(&self) -> bool {
        self.open_stream.as_ref().is_some_and(|open| open.writer.is_holding())
    }

    /// Stores the results that are held, and with them the commits that have changed.
    pub fn commit_forwarded(&mut self, member: &Member) -> Result<()> {
        let Some(mut open) = self.open_stream.take_if(|open| open.writer.is_holding()) else {
            return Ok(());
        };
        let OpenStream { stream, writer } = &mut open;
        writer.prepare(stream.count)?;
        stream.pending = self.commits_to_note(stream.anchor);
        self.write_stream(member, stream, Write::Synced)?;
        writer.commit(stream.count)?;
        self.settle(member, stream, true)?;
        self.open_stream = Some(open);
        Ok(())
    }

    /// The commits that have changed. The anchor's is always among them, since a note needs at least one.
    fn commits_to_note(&self, anchor: PartitionId) -> BTreeMap<PartitionId, Commit> {
        let commits = self.changes().chain(self.commit(anchor).map(|commit| (anchor, commit)));
        commits.map(|(partition, commit)| (partition, commit.without_failures())).collect()
    }

    /// Opens the stream whose anchor is the member's first partition, and first lists it if it is new.
    fn open_stream(&mut self, member: &Member) -> Result<OpenStream> {
        let (Some(to), Some(&anchor)) = (self.destination.clone(), self.owned.keys().next()) else {
            return Err(Error::invalid(NO_OUTPUT));
        };
        let mut listed = self.offsets.value()?.streams;
        listed.retain(|it| self.owns(it.anchor) && leads_to(it, &to));
        // After a restore, the stream of a member that has gone may be the only one that shows it. Each is
        // checked before any fails, so that one reset puts all of them right.
        let mut others = Ok(());
        for mut other in listed.extract_if(.., |it| it.anchor != anchor) {
            others = others.and(self.connect(member, &mut other, &to).map(drop));
        }
        let mut stream = match listed.pop() {
            Some(stream) => stream,
            None => {
                let stream = Stream {
                    store: to.store.to_string(),
                    topic: to.topic.clone(),
                    anchor,
                    token: fastrand::u64(..),
                    count: 0,
                    pending: BTreeMap::new(),
                    is_broken: false,
                };
                // A successor can abort this member's open transaction only if it knows the token.
                self.write_stream(member, &stream, Write::Synced)?;
                stream
            }
        };
        let writer = self.connect(member, &mut stream, &to)?;
        others.map(|()| OpenStream { stream, writer })
    }

    /// Opens the far end of a stream, and fails unless its count agrees with the stream's.
    fn connect(
        &mut self,
        member: &Member,
        stream: &mut Stream,
        to: &Destination,
    ) -> Result<StreamWriter> {
        let mut writer = to.open(stream.token)?;
        match writer.count()?.or((!writer.forgets_counts()).then_some(0)) {
            Some(count) if count != stream.count => {
                let error = miscounted(&member.group.name, to, count > stream.count);
                return Err(self.mark_broken(member, stream.clone(), error));
            }
            // Kafka has let the count expire, or the topic there was made anew. No transaction is in doubt,
            // so both ends can start again.
            None if stream.count > 0 => {
                stream.count = 0;
                self.write_stream(member, stream, Write::Synced)?;
            }
            _ => {}
        }
        stream.is_broken = false;
        Ok(writer)
    }

    /// Settles the transactions that earlier owners of the `taken` partitions have left in doubt. Returns
    /// the partitions that must wait, because another member is settling theirs.
    pub(super) fn settle_streams(
        &mut self,
        member: &Member,
        taken: &[PartitionId],
    ) -> Result<Vec<PartitionId>> {
        let mut waiting = Vec::new();
        for stream in self.offsets.value()?.streams {
            let held_up = || taken.iter().filter(|&&partition| stream.holds_up(partition));
            if held_up().next().is_none() {
                continue;
            }
            let anchor = stream.anchor;
            if taken.contains(&anchor) || self.owns(anchor) {
                self.look_up_outcome(member, stream.token)?;
            } else if self.partition_locks.try_lock_range(anchor.into(), member.id)? {
                let settled = self.look_up_outcome(member, stream.token);
                self.partition_locks.unlock_range(anchor.into())?;
                settled?;
            } else {
                waiting.extend(held_up());
            }
        }
        Ok(waiting)
    }

    /// The caller holds the lock of the stream's anchor.
    fn look_up_outcome(&mut self, member: &Member, token: u64) -> Result<()> {
        let offsets = self.offsets.value()?;
        let is_in_doubt = |it: &&Stream| it.token == token && !it.pending.is_empty();
        let Some(mut stream) = offsets.streams.iter().find(is_in_doubt).cloned() else {
            return Ok(());
        };
        let group = &member.group.name;
        let Some(to) = self.destination.clone() else {
            return Err(unsettled(group, &offsets, &stream));
        };
        // The same topic may have another address by now, and then it has the stream's count.
        let mut writer = to.open(token)?;
        let is_never_counted = !writer.forgets_counts() && leads_to(&stream, &to);
        match writer.count()?.or(is_never_counted.then_some(0)) {
            Some(count) if count == stream.count => self.settle(member, &mut stream, false),
            Some(count) if count == stream.count + 1 => self.settle(member, &mut stream, true),
            Some(count) if leads_to(&stream, &to) => {
                let error = miscounted(group, &to, count > stream.count);
                Err(self.mark_broken(member, stream, error))
            }
            _ => {
                let error = unknowable(group, &offsets, &stream, &to);
                Err(self.mark_broken(member, stream, error))
            }
        }
    }

    /// Ends the pending transaction. The write is not synced, since the other store can tell the outcome
    /// again until the next transaction, whose note is synced.
    fn settle(&mut self, member: &Member, stream: &mut Stream, is_stored: bool) -> Result<()> {
        let pending = std::mem::take(&mut stream.pending);
        stream.count += u64::from(is_stored);
        stream.is_broken = false;
        self.edit_offsets(member, Write::Unsynced, |offsets| {
            if is_stored {
                offsets.merge(pending.iter().map(|(&partition, commit)| (partition, commit)));
            }
            offsets.set_stream(stream);
        })
    }

    /// Lets a reset decide what the other store cannot, and returns the error to report.
    fn mark_broken(&mut self, member: &Member, stream: Stream, error: Error) -> Error {
        let stream = Stream { is_broken: true, ..stream };
        self.write_stream(member, &stream, Write::Synced).err().unwrap_or(error)
    }

    fn write_stream(&mut self, member: &Member, stream: &Stream, write: Write) -> Result<()> {
        self.edit_offsets(member, write, |offsets| offsets.set_stream(stream))
    }

    fn edit_offsets(
        &mut self,
        member: &Member,
        write: Write,
        change: impl Fn(&mut Offsets),
    ) -> Result<()> {
        member.root.even_if_full(|| {
            let lock = member.group.folder.lock()?;
            let mut edit = self.offsets.edit(&lock)?;
            let mut offsets = self.offsets.decode(edit.newest())?;
            change(&mut offsets);
            match write {
                Write::Synced => edit.write_synced(&self.offsets, &offsets),
                Write::Unsynced => edit.write_unsynced(&self.offsets, &offsets),
            }
        })?;
        self.is_unsynced = write == Write::Unsynced;
        Ok(())
    }
}

/// Readies the streams for an edit of these partitions' commits. That fails while the other store can
/// still tell whether their records are stored. Where it cannot, the edit decides.
pub fn prepare_for_edit(
    group: &GroupName,
    offsets: &mut Offsets,
    partitions: &[PartitionId],
) -> Result<()> {
    let is_in_the_way =
        |it: &&Stream| !it.is_broken && partitions.iter().any(|id| it.pending.contains_key(id));
    if let Some(stream) = offsets.streams.iter().find(is_in_the_way) {
        return Err(unsettled(group, offsets, stream));
    }
    let commits = offsets.clone();
    offsets.streams.retain_mut(|stream| {
        if stream.is_broken {
            stream.pending.retain(|&partition, pending| {
                !partitions.contains(&partition) && adds_to(pending, &commits.commit(partition))
            });
        }
        !stream.is_broken || !stream.pending.is_empty()
    });
    Ok(())
}

fn leads_to(stream: &Stream, to: &Destination) -> bool {
    stream.topic == to.topic && stream.store == to.store.to_string()
}

fn adds_to(pending: &Commit, commit: &Commit) -> bool {
    *pending != commit.without_failures()
}

/// Names the records of the pending transaction, as in "topic 't' partition 0 offsets 5 to 9".
fn range_of(offsets: &Offsets, stream: &Stream) -> String {
    let ranges = stream.pending.iter().filter_map(|(&partition, pending)| {
        let commit = offsets.commit(partition);
        let (first, last) = (commit.next(), pending.reach().0.saturating_sub(1));
        adds_to(pending, &commit)
            .then(|| format!(" partition {partition} offsets {first} to {last}"))
    });
    format!("topic '{}'{}", offsets.topic, ranges.collect::<Vec<_>>().join(","))
}

fn unsettled(group: &GroupName, offsets: &Offsets, stream: &Stream) -> Error {
    let (range, Stream { topic, store, .. }) = (range_of(offsets, stream), stream);
    let message = format!(
        "group '{group}' was cut short while it stored {range} in topic '{topic}' in {store}; run \
         it again with the same --to and --to-store first, to find out whether that took effect"
    );
    Error::new(ErrorKind::Busy, message)
}

fn unknowable(group: &GroupName, offsets: &Offsets, stream: &Stream, to: &Destination) -> Error {
    let (range, Stream { topic, store, .. }) = (range_of(offsets, stream), stream);
    let why = if leads_to(stream, to) {
        "that store has forgotten the transaction".into()
    } else {
        format!("this run stores in {to}")
    };
    let message = format!(
        "cannot tell whether group '{group}' has stored {range} in topic '{topic}' in {store}, \
         since {why}; it has all of those results or none, so look there, and use 'kq-admin group \
         reset' to put each of those partitions at the start of its range or after its end"
    );
    Error::new(ErrorKind::Damaged, message)
}

fn miscounted(group: &GroupName, to: &Destination, has_more: bool) -> Error {
    let problem = if has_more {
        format!(
            "{to} has later results than group '{group}' knows of, as after a restore of the group"
        )
    } else {
        format!("{to} lacks results that group '{group}' has stored there, as after a restore")
    };
    let message = format!(
        "{problem}; see where that topic ends, and use 'kq-admin group reset' to go on from there"
    );
    Error::new(ErrorKind::Damaged, message)
}
