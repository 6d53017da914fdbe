//! The back ends' `contract`, as a store that is a folder meets it. Each method passes the call on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::Folder;
use super::log::{Selection, Writer};
use super::session::Session;
use crate::commit::Commit;
use crate::config::ChosenSizes;
use crate::contract::{Account, ClientFactory, ConsumerSession, GroupAdmin, OffsetCommitter};
use crate::contract::{RetryTracker, Surveyor, TopicAdmin, TopicWriter};
use crate::plain::PlainRecord;
use crate::retry::{Retry, Streak};
use crate::step::Step;
use crate::{ConsumerOptions, GroupName, NewRecord, Offset, PartitionId, ProducerOptions, Receipt};
use crate::{Result, Scope, Survey, TopicInfo, TopicName, TopicPartition, TopicSettings};

impl TopicAdmin for Folder {
    fn topics(&self) -> Result<Vec<TopicName>> {
        Folder::topics(self)
    }

    fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        Folder::topic(self, name)
    }

    fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
        _: ChosenSizes,
    ) -> Result<bool> {
        Folder::create_topic(self, name, partitions, settings)
    }

    fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()> {
        Folder::grow_topic(self, name, partitions)
    }

    fn alter_topic(&self, name: &TopicName, change: impl FnOnce(&mut TopicSettings)) -> Result<()> {
        Folder::alter_topic(self, name, change)
    }

    fn delete_topic(&self, name: &TopicName) -> Result<()> {
        Folder::delete_topic(self, name)
    }

    fn prune(&self, name: &TopicName) -> Result<()> {
        Folder::prune(self, name)
    }

    fn trim(&self, name: &TopicName, starts: &[Offset]) -> Result<()> {
        Folder::trim(self, name, starts)
    }

    fn offsets_at(&self, name: &TopicName, time: i64) -> Result<Vec<Offset>> {
        Folder::offsets_at(self, name, time)
    }
}

impl GroupAdmin for Folder {
    fn groups(&self) -> Result<Vec<GroupName>> {
        Folder::groups(self)
    }

    fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>> {
        Folder::commits(self, name)
    }

    fn edit_commits(
        &self,
        name: &GroupName,
        topic: &TopicName,
        partitions: &[PartitionId],
        change: impl Fn(PartitionId, Range<Offset>, &mut Commit) -> Result<()>,
    ) -> Result<()> {
        Folder::edit_commits(self, name, topic, partitions, change)
    }

    fn commit_in(&self, name: &GroupName, place: &TopicPartition) -> Result<Commit> {
        self.with_group(name, |root, group| group.commit_in(root, place))
    }

    fn delete_commits(&self, name: &GroupName, topic: &TopicName) -> Result<()> {
        self.with_group(name, |root, group| group.delete_commits(root, topic))
    }

    fn delete_group(&self, name: &GroupName) -> Result<()> {
        Folder::delete_group(self, name)
    }

    fn trim_consumed(
        &self,
        topic: &TopicName,
        groups: &[GroupName],
        executes: bool,
    ) -> Result<Option<Vec<Offset>>> {
        Folder::trim_consumed(self, topic, groups, executes)
    }
}

impl Surveyor for Folder {
    fn survey(&self, scope: &Scope) -> Result<Survey> {
        Folder::survey(self, scope)
    }
}

impl ClientFactory for Folder {
    type Writer = Writer;
    type Session = Session;

    fn writer(&self, topic: &TopicName, options: &ProducerOptions) -> Result<Writer> {
        Folder::writer(self, topic, options)
    }

    fn session(&self, options: ConsumerOptions) -> Result<Session> {
        Folder::session(self, options)
    }
}

impl TopicWriter for Writer {
    #[inline(always)]
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        Writer::append(self, record)
    }

    fn append_all(&mut self, records: &[impl PlainRecord]) -> Result<()> {
        Writer::append_all(self, records)
    }

    fn flush(&mut self) -> Result<()> {
        Writer::flush(self)
    }

    fn finish(&mut self) -> Result<()> {
        Writer::finish(self)
    }

    fn account(&self) -> &Account {
        Writer::account(self)
    }

    fn skipped(&self) -> u64 {
        self.named.as_ref().map_or(0, |named| named.skipped())
    }

    fn take_receipts(&mut self) -> Box<dyn Iterator<Item = Result<Receipt>>> {
        Writer::take_receipts(self)
    }
}

impl ConsumerSession for Session {
    type Records<'a> = Selection<'a>;

    fn advance(&mut self, wants_records: bool, timeout: Duration) -> Result<Step> {
        Session::advance(self, wants_records, timeout)
    }

    fn take(&mut self, max: usize) -> Selection<'_> {
        Session::take(self, max)
    }

    fn release(&mut self) -> Result<()> {
        Session::release(self)
    }

    fn suspend(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        Session::suspend(self, topic, partition)
    }

    fn read_again(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()> {
        Session::read_again(self, topic, partition)
    }

    fn is_drained(&mut self) -> Result<bool> {
        Session::is_drained(self)
    }

    fn finish(&mut self) -> Result<bool> {
        Session::finish(self)
    }

    fn close(&mut self) -> Result<()> {
        Session::close(self)
    }
}

impl OffsetCommitter for Session {
    fn emit(&mut self, record: &NewRecord<'_>) -> Result<()> {
        Session::emit(self, record)
    }

    fn commit<'a>(
        &mut self,
        done: impl Iterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()> {
        Session::commit(self, done)
    }

    fn commit_all(&mut self) -> Result<()> {
        Session::commit_all(self)
    }
}

impl RetryTracker for Session {
    fn commit_of(&self, topic: &TopicName, partition: PartitionId) -> Option<&Commit> {
        Session::commit_of(self, topic, partition)
    }

    fn commit_mut(&mut self, topic: &TopicName, partition: PartitionId) -> Option<&mut Commit> {
        Session::commit_mut(self, topic, partition)
    }

    fn set_retries<'a>(
        &mut self,
        retries: impl Iterator<Item = (&'a TopicName, PartitionId, Offset, Option<Retry>)>,
    ) -> Result<()> {
        Session::set_retries(self, retries)
    }

    fn clear_streak(&mut self) {
        Session::clear_streak(self)
    }

    fn edit_streak<T>(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
        edit: impl FnOnce(Streak, &mut Streak) -> T,
    ) -> Result<T> {
        Session::edit_streak(self, topic, partition, edit)
    }
}
