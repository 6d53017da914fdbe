//! Each decoder, given sound bytes with a few changes. `fuzz/` goes on from here.

use std::collections::BTreeMap;

use super::batch::Seed;
use super::builder::BatchBuilder;
use super::checkpoints::{Checkpoint, Input, Transform};
use super::head::{Extent, Head};
use super::journal::{Journal, Tail};
use super::mailbox::{BoxId, Ticket};
use super::manifest::{GroupFile, StoreFile, TopicFile, TopicId};
use super::member_file::{MemberFile, PipedRun};
use super::names::{Entry, Table, TableBuilder, TableId};
use super::offsets::{Offsets, Output};
use super::probe;
use super::register::ROW;
use super::tagged::Value;
use crate::commit::Commit;
use crate::offset::{Position, Sequence};
use crate::retry::{Retry, Streak};
use crate::{Assignor, Compression, NewRecord, Offset, PartitionId, TopicSettings};

const CASES: usize = 2000;

fn mutants_of(sound: &[u8], probe: fn(&[u8]) -> bool) {
    assert!(probe(sound));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..CASES {
        let mut bytes = sound.to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, count) = (random.usize(..=bytes.len()), random.usize(1..10));
            let (end, extreme) = (bytes.len().min(at + count), [0, 0x7f, 0xff][random.usize(..3)]);
            match random.u8(..5) {
                0 => bytes[at..end].fill(extreme),
                1 => drop(bytes.splice(at..at, vec![extreme; count])),
                2 => drop(bytes.drain(at..end)),
                _ if at < end => bytes[at] ^= 1 << random.u8(..8),
                _ => {}
            }
        }
        accepted += usize::from(probe(&bytes));
    }
    assert!(accepted > 0, "no mutant got past the first checks");
}

fn commit() -> Commit {
    let mut commit = Commit::at(Offset(300));
    commit.mark_done(Offset(302)..Offset(305));
    commit.park(crate::commit::KeyHash(7), Offset(305)..Offset(308));
    commit
}

#[test]
fn a_batch_is_refused_or_makes_sense() {
    for compression in [Compression::None, Compression::Lz4, Compression::Zstd] {
        let (mut builder, headers) = (BatchBuilder::default(), [(&b"via"[..], Some(&b"web"[..]))]);
        builder.push(&NewRecord::new(&[b'x'; 90]).key(b"k").headers(&headers).timestamp(5), 1);
        builder.push(&NewRecord::null().timestamp(-5), 4);
        let header = builder.encode(compression).encode(Seed::new(TopicId(0), PartitionId::at(0)));
        mutants_of(&[&header[4..], &builder.body().concat()].concat(), probe::batch);
    }
}

#[test]
fn a_register_gives_only_what_was_written() {
    mutants_of(&[7, 0x88, 0x27, 8, 30, 7, 0x88, 0x27, 8, 30, 0, 4, 0, 40, 0], probe::register);
}

#[test]
fn a_head_is_refused_or_adds_up() {
    let mut head = Head { sequence: Sequence(90), ..Head::new(TopicId(1), 2) };
    head.partitions[1] = Extent { end: Offset(9), length: Position(80), ..Extent::default() };
    let commits = BTreeMap::from([(PartitionId::at(1), commit())]);
    let transform = Transform { owner: 4, token: 5, stored_to: Sequence(0), commits };
    head.checkpoints.set(Checkpoint::Input(Input { name: 1, count: 2, hash: 3 }), Sequence(8));
    head.checkpoints.set(Checkpoint::Transform(transform), Sequence(9));
    head.checkpoints.names.tables.push(Table { id: TableId(6), pages: 7 });
    head.partitions[1].trimmed_to = Offset(3);
    let mut journal = Journal { start: ROW as u32, generation: 2, ..Journal::default() };
    journal.push(&mut Vec::new(), PartitionId::at(1), Position(70), &[&[0; 10]]);
    head.partitions[1].tail = Some(Tail { synced: Position(70), journal });
    head.set_journal(journal);
    head.served.insert(BoxId::default(), Ticket(77));
    head.lost.insert(PartitionId::at(1), vec![Offset(0)..Offset(1), Offset(2)..Offset(3)]);
    for time in [9_000_000, 1_000_000, 2_000_000] {
        head.set_time(time);
    }
    assert_eq!(Head::decode(&head.encode()).as_ref(), Some(&head));
    mutants_of(&head.encode(), probe::head);
}

#[test]
fn offsets_an_index_and_a_member_file_are_refused_or_round_trip() {
    let topic: crate::TopicName = "t".parse().unwrap();
    let (stored_to, starts, topics) = (Sequence(3), vec![Offset(4)], vec![topic.clone()]);
    let outputs = vec![Output {
        topic: topic.clone(),
        id: TopicId(1),
        token: 2,
        stored_to,
        starts,
        earliest_starts: Vec::new(),
        is_retired: false,
    }];
    let (target, mut commits) = (Sequence(9), vec![commit(); 3]);
    commits[1].set_retry(Offset(300), Some(Retry { failures: 2, due: 5, ..Retry::default() }));
    let streak = Streak { count: 3, last: 4 };
    let offsets = Offsets { target, commits, outputs, streak, ..Offsets::new(&topic) };
    mutants_of(&offsets.encode(), probe::offsets);
    mutants_of(&[1; 16], probe::index);
    for (piped_run, namespace) in [(None, None), (Some(PipedRun { id: 9, follows: true }), Some(7))]
    {
        let (host, assignor, topics) = ("host".into(), Assignor::Range, topics.clone());
        let member_file = MemberFile {
            host,
            pid: 300,
            namespace,
            serial: 1,
            assignor,
            piped_run,
            delay: std::time::Duration::from_secs(9),
            topics,
        };
        mutants_of(&member_file.encode(), probe::member_file);
    }
}

#[test]
fn a_manifest_is_refused_or_round_trips() {
    let topic = TopicFile::encode(TopicId(1), &TopicSettings::default());
    for text in [topic, GroupFile::encode(&"a \"b\"".parse().unwrap()), StoreFile::encode()] {
        mutants_of(text.as_bytes(), probe::manifests);
    }
}

#[test]
fn a_page_of_names_is_refused_or_round_trips() {
    let mut table = TableBuilder::new(TableId(0));
    for name in 1..4 {
        table.push(name, &Entry { sequence: Sequence(9), state: vec![7; 9] });
    }
    table.end_page();
    mutants_of(&table.pages[4..100], probe::names);
}
