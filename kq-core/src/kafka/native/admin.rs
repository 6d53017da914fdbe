//! Kafka's admin requests, each as one call that waits for its answer.
//!
//! They share a shape, and so one argument for their safety: the request copies what it is given,
//! which is then freed, and all that is read of the answer belongs to an event that is still alive.

use std::collections::BTreeMap;
use std::ptr;

use rdkafka::TopicPartitionList;
use rdkafka::producer::BaseProducer;

use super::{
    ClientResult, Entry, Event, Link, NoCallbacks, Queue, c, check, check_error, code, entries,
    entry, items, rd, string, take_error,
};
use crate::{GroupName, TopicName, TopicPartition};

const TIMEOUT_MS: i32 = 30_000;
/// This asks for the broker's default number of replicas.
const REPLICAS: i32 = -1;

type Send<T> = unsafe extern "C" fn(
    *mut rd::rd_kafka_t,
    *mut *mut T,
    usize,
    *const rd::rd_kafka_AdminOptions_t,
    *mut rd::rd_kafka_queue_t,
);
type Results<T> = unsafe extern "C" fn(*const rd::rd_kafka_event_t, *mut usize) -> *mut *const T;

#[derive(Default)]
pub struct GroupDescription {
    /// Whether the group has members, and all of them have taken part in its last rebalance.
    pub is_stable: bool,
    pub members: Vec<MemberDescription>,
}

pub struct MemberDescription {
    pub id: String,
    pub host: String,
    pub partitions: Vec<TopicPartition>,
}

/// # Safety
/// `results` is the accessor for this event's kind.
unsafe fn each<T>(event: &Event, results: Results<T>) -> &[*const T] {
    let mut count = 0;
    // SAFETY: as the caller has promised.
    unsafe { items(results(event.raw(), &raw mut count), count).unwrap_or_default() }
}

/// # Safety
/// As for [`each`].
unsafe fn check_topics(
    event: &Event,
    results: Results<rd::rd_kafka_topic_result_t>,
) -> ClientResult<()> {
    // SAFETY: as the caller has promised.
    unsafe {
        each(event, results).iter().try_for_each(|&topic| {
            check(
                code::rd_kafka_topic_result_error(topic),
                rd::rd_kafka_topic_result_error_string(topic),
            )
        })
    }
}

/// # Safety
/// As for [`each`].
unsafe fn group_entries(
    event: &Event,
    results: Results<rd::rd_kafka_group_result_t>,
) -> ClientResult<Vec<Entry>> {
    // SAFETY: as the caller has promised.
    unsafe {
        let Some(&group) = each(event, results).first() else { return Ok(Vec::new()) };
        check_error(rd::rd_kafka_group_result_error(group))?;
        entries(rd::rd_kafka_group_result_partitions(group))
    }
}

/// # Safety
/// `topic` is alive.
unsafe fn check_resource(topic: *const rd::rd_kafka_ConfigResource_t) -> ClientResult<()> {
    // SAFETY: as the caller has promised.
    unsafe {
        let text = rd::rd_kafka_ConfigResource_error_string(topic);
        check(code::rd_kafka_ConfigResource_error(topic), text)
    }
}

impl Link<BaseProducer<NoCallbacks>> {
    fn ask(
        &self,
        send: impl FnOnce(*mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> ClientResult<Event> {
        self.ask_through(self.raw(), send)
    }

    /// `client` is this link's own, or that of its offset reader.
    fn ask_through(
        &self,
        client: *mut rd::rd_kafka_t,
        send: impl FnOnce(*mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> ClientResult<Event> {
        // SAFETY: see the top of the file.
        let queue = unsafe {
            let queue = Queue::own(rd::rd_kafka_queue_new(client));
            let options = rd::rd_kafka_AdminOptions_new(
                client,
                rd::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY,
            );
            rd::rd_kafka_AdminOptions_set_request_timeout(options, TIMEOUT_MS, ptr::null_mut(), 0);
            send(options, queue.queue);
            rd::rd_kafka_AdminOptions_destroy(options);
            queue
        };
        self.wait(&queue)
    }

    /// # Safety
    /// `things` are what `send` takes, and are ours to give to `free`.
    unsafe fn ask_of<T>(
        &self,
        mut things: Vec<*mut T>,
        send: Send<T>,
        free: unsafe extern "C" fn(*mut T),
    ) -> ClientResult<Event> {
        // SAFETY: as the caller has promised.
        self.ask(|options, queue| unsafe {
            send(self.raw(), things.as_mut_ptr(), things.len(), options, queue);
            things.iter().for_each(|&thing| free(thing));
        })
    }

    pub fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &[(&str, String)],
    ) -> ClientResult<()> {
        // SAFETY: see the top of the file. The counts are within the range that it takes.
        unsafe {
            let topic = rd::rd_kafka_NewTopic_new(
                c(name.as_str()).as_ptr(),
                partitions as i32,
                REPLICAS,
                ptr::null_mut(),
                0,
            );
            for (name, value) in settings {
                rd::rd_kafka_NewTopic_set_config(topic, c(name).as_ptr(), c(value).as_ptr());
            }
            let event =
                self.ask_of(vec![topic], rd::rd_kafka_CreateTopics, rd::rd_kafka_NewTopic_destroy)?;
            check_topics(&event, rd::rd_kafka_CreateTopics_result_topics)
        }
    }

    pub fn grow_topic(&self, name: &TopicName, partitions: u32) -> ClientResult<()> {
        // SAFETY: see the top of the file. The count is within the range that it takes.
        unsafe {
            let topic = rd::rd_kafka_NewPartitions_new(
                c(name.as_str()).as_ptr(),
                partitions as usize,
                ptr::null_mut(),
                0,
            );
            let event = self.ask_of(
                vec![topic],
                rd::rd_kafka_CreatePartitions,
                rd::rd_kafka_NewPartitions_destroy,
            )?;
            check_topics(&event, rd::rd_kafka_CreatePartitions_result_topics)
        }
    }

    pub fn delete_topic(&self, name: &TopicName) -> ClientResult<()> {
        // SAFETY: see the top of the file.
        unsafe {
            let topic = rd::rd_kafka_DeleteTopic_new(c(name.as_str()).as_ptr());
            let event = self.ask_of(
                vec![topic],
                rd::rd_kafka_DeleteTopics,
                rd::rd_kafka_DeleteTopic_destroy,
            )?;
            check_topics(&event, rd::rd_kafka_DeleteTopics_result_topics)
        }
    }

    /// The id that tells a topic from its namesakes, in this cluster and in others.
    pub fn topic_id(&self, name: &TopicName) -> ClientResult<u128> {
        let name = c(name.as_str());
        // SAFETY: see the top of the file.
        unsafe {
            let event = self.ask(|options, queue| {
                let topics = rd::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
                rd::rd_kafka_DescribeTopics(self.raw(), topics, options, queue);
                rd::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let Some(&topic) = each(&event, rd::rd_kafka_DescribeTopics_result_topics).first()
            else {
                return Err(super::Code::UnknownTopicOrPartition.into());
            };
            check_error(rd::rd_kafka_TopicDescription_error(topic))?;
            let id = rd::rd_kafka_TopicDescription_topic_id(topic);
            let high = rd::rd_kafka_Uuid_most_significant_bits(id) as u64;
            let low = rd::rd_kafka_Uuid_least_significant_bits(id) as u64;
            Ok(u128::from(high) << 64 | u128::from(low))
        }
    }

    fn resource(name: &TopicName) -> *mut rd::rd_kafka_ConfigResource_t {
        let kind = rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        // SAFETY: the name is copied, and is not empty.
        unsafe { rd::rd_kafka_ConfigResource_new(kind, c(name.as_str()).as_ptr()) }
    }

    pub fn settings(&self, name: &TopicName) -> ClientResult<BTreeMap<String, String>> {
        // SAFETY: see the top of the file.
        unsafe {
            let free = rd::rd_kafka_ConfigResource_destroy;
            let (event, mut all) = (
                self.ask_of(vec![Self::resource(name)], rd::rd_kafka_DescribeConfigs, free)?,
                BTreeMap::new(),
            );
            for &topic in each(&event, rd::rd_kafka_DescribeConfigs_result_resources) {
                check_resource(topic)?;
                let mut count = 0;
                let settings =
                    items(rd::rd_kafka_ConfigResource_configs(topic, &raw mut count), count);
                all.extend(settings.unwrap_or_default().iter().map(|&it| {
                    (
                        string(rd::rd_kafka_ConfigEntry_name(it)),
                        string(rd::rd_kafka_ConfigEntry_value(it)),
                    )
                }));
            }
            Ok(all)
        }
    }

    /// Leaves the settings that are not named as they are.
    pub fn alter_settings(
        &self,
        name: &TopicName,
        settings: &[(&str, String)],
    ) -> ClientResult<()> {
        let set = rd::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET;
        // SAFETY: see the top of the file.
        unsafe {
            let (topic, free) = (Self::resource(name), rd::rd_kafka_ConfigResource_destroy);
            for (name, value) in settings {
                let added = rd::rd_kafka_ConfigResource_add_incremental_config(
                    topic,
                    c(name).as_ptr(),
                    set,
                    c(value).as_ptr(),
                );
                take_error(added).inspect_err(|_| free(topic))?;
            }
            let event = self.ask_of(vec![topic], rd::rd_kafka_IncrementalAlterConfigs, free)?;
            each(&event, rd::rd_kafka_IncrementalAlterConfigs_result_resources)
                .iter()
                .try_for_each(|&it| check_resource(it))
        }
    }

    /// Each partition of the list has a time, or -1 for its end, or -2 for its start.
    pub fn offsets(&self, list: &TopicPartitionList) -> ClientResult<Vec<Entry>> {
        // SAFETY: see the top of the file.
        unsafe {
            let event = self.ask(|options, queue| {
                rd::rd_kafka_ListOffsets(self.raw(), list.ptr(), options, queue)
            })?;
            let found = each(&event, rd::rd_kafka_ListOffsets_result_infos).iter();
            found
                .filter_map(|&it| {
                    entry(&*rd::rd_kafka_ListOffsetsResultInfo_topic_partition(it)).transpose()
                })
                .collect()
        }
    }

    pub fn delete_records(&self, before: &TopicPartitionList) -> ClientResult<()> {
        // SAFETY: see the top of the file.
        unsafe {
            let records = rd::rd_kafka_DeleteRecords_new(before.ptr());
            let event = self.ask_of(
                vec![records],
                rd::rd_kafka_DeleteRecords,
                rd::rd_kafka_DeleteRecords_destroy,
            )?;
            entries(rd::rd_kafka_DeleteRecords_result_offsets(event.raw())).map(drop)
        }
    }

    pub fn groups(&self) -> ClientResult<Vec<String>> {
        // SAFETY: see the top of the file.
        unsafe {
            let event = self.ask(|options, queue| {
                rd::rd_kafka_ListConsumerGroups(self.raw(), options, queue)
            })?;
            each(&event, rd::rd_kafka_ListConsumerGroups_result_errors)
                .iter()
                .try_for_each(|&it| check_error(it))?;
            let groups = each(&event, rd::rd_kafka_ListConsumerGroups_result_valid).iter();
            Ok(groups.map(|&it| string(rd::rd_kafka_ConsumerGroupListing_group_id(it))).collect())
        }
    }

    pub fn describe_group(&self, group: &GroupName) -> ClientResult<GroupDescription> {
        let (name, mut is_stable, mut members) = (c(group.as_str()), false, Vec::new());
        // SAFETY: see the top of the file.
        unsafe {
            let event = self.ask(|options, queue| {
                rd::rd_kafka_DescribeConsumerGroups(
                    self.raw(),
                    &mut name.as_ptr(),
                    1,
                    options,
                    queue,
                );
            })?;
            for &group in each(&event, rd::rd_kafka_DescribeConsumerGroups_result_groups) {
                check_error(rd::rd_kafka_ConsumerGroupDescription_error(group))?;
                is_stable = rd::rd_kafka_ConsumerGroupDescription_state(group)
                    == rd::rd_kafka_consumer_group_state_t::RD_KAFKA_CONSUMER_GROUP_STATE_STABLE;
                for index in 0..rd::rd_kafka_ConsumerGroupDescription_member_count(group) {
                    let member = rd::rd_kafka_ConsumerGroupDescription_member(group, index);
                    let assigned = rd::rd_kafka_MemberAssignment_partitions(
                        rd::rd_kafka_MemberDescription_assignment(member),
                    );
                    members.push(MemberDescription {
                        id: string(rd::rd_kafka_MemberDescription_consumer_id(member)),
                        host: string(rd::rd_kafka_MemberDescription_host(member)),
                        partitions: entries(assigned)?.into_iter().map(|entry| entry.id).collect(),
                    });
                }
            }
        }
        Ok(GroupDescription { is_stable, members })
    }

    /// With `must_be_stable`, this fails while a transaction may still change one of the commits.
    pub fn commits(
        &self,
        group: &GroupName,
        of: Option<&TopicPartitionList>,
        must_be_stable: bool,
    ) -> ClientResult<Vec<Entry>> {
        let of = of.map_or(ptr::null_mut(), TopicPartitionList::ptr);
        // SAFETY: see the top of the file.
        self.offset_reader.lend(group, |client| unsafe {
            let event = self.ask_through(client, |options, queue| {
                let _ = take_error(rd::rd_kafka_AdminOptions_set_require_stable_offsets(
                    options,
                    must_be_stable.into(),
                ));
                let mut request =
                    rd::rd_kafka_ListConsumerGroupOffsets_new(c(group.as_str()).as_ptr(), of);
                rd::rd_kafka_ListConsumerGroupOffsets(client, &raw mut request, 1, options, queue);
                rd::rd_kafka_ListConsumerGroupOffsets_destroy(request);
            })?;
            group_entries(&event, rd::rd_kafka_ListConsumerGroupOffsets_result_groups)
        })
    }

    pub fn set_commits(&self, group: &GroupName, commits: &TopicPartitionList) -> ClientResult<()> {
        // SAFETY: see the top of the file.
        unsafe {
            let request = rd::rd_kafka_AlterConsumerGroupOffsets_new(
                c(group.as_str()).as_ptr(),
                commits.ptr(),
            );
            let free = rd::rd_kafka_AlterConsumerGroupOffsets_destroy;
            let event = self.ask_of(vec![request], rd::rd_kafka_AlterConsumerGroupOffsets, free)?;
            group_entries(&event, rd::rd_kafka_AlterConsumerGroupOffsets_result_groups).map(drop)
        }
    }

    pub fn delete_commits(&self, group: &GroupName, of: &TopicPartitionList) -> ClientResult<()> {
        // SAFETY: see the top of the file.
        unsafe {
            let request =
                rd::rd_kafka_DeleteConsumerGroupOffsets_new(c(group.as_str()).as_ptr(), of.ptr());
            let free = rd::rd_kafka_DeleteConsumerGroupOffsets_destroy;
            let event =
                self.ask_of(vec![request], rd::rd_kafka_DeleteConsumerGroupOffsets, free)?;
            group_entries(&event, rd::rd_kafka_DeleteConsumerGroupOffsets_result_groups).map(drop)
        }
    }

    pub fn delete_group(&self, group: &GroupName) -> ClientResult<()> {
        // SAFETY: see the top of the file.
        unsafe {
            let request = rd::rd_kafka_DeleteGroup_new(c(group.as_str()).as_ptr());
            let event = self.ask_of(
                vec![request],
                rd::rd_kafka_DeleteGroups,
                rd::rd_kafka_DeleteGroup_destroy,
            )?;
            group_entries(&event, rd::rd_kafka_DeleteGroups_result_groups).map(drop)
        }
    }
}
