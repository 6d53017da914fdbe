//! The scheduler against a model that keeps one list, and searches it for every answer.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WINDOW: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Unstarted,
    Running,
    Resting(Instant),
}

#[derive(Clone, Copy)]
struct Task {
    ticket: Ticket,
    lane: Option<Lane>,
    weight: u64,
    state: State,
}

struct Model {
    slots: usize,
    tasks: Vec<Task>,
}

impl Model {
    fn free_slots(&self) -> usize {
        self.slots - self.tasks.iter().filter(|task| task.state != State::Unstarted).count()
    }

    fn ready(&self) -> Vec<Ticket> {
        let is_first = |task: &&Task| {
            let is_ahead = |other: &Task| other.ticket < task.ticket && other.lane == task.lane;
            task.lane.is_none() || !self.tasks.iter().any(is_ahead)
        };
        let unstarted = self.tasks.iter().filter(|task| task.state == State::Unstarted);
        unstarted.filter(is_first).map(|task| task.ticket).collect()
    }

    fn appetite(&self) -> usize {
        let unstarted = self.tasks.iter().filter(|task| task.state == State::Unstarted);
        let has_room = unstarted.map(|task| task.weight).sum::<u64>() < WINDOW;
        if has_room { self.free_slots().saturating_sub(self.ready().len()) } else { 0 }
    }

    fn next(&self, now: Instant) -> Option<Ticket> {
        let rested = self.tasks.iter().filter_map(|task| match task.state {
            State::Resting(until) if until <= now => Some((until, task.ticket)),
            _ => None,
        });
        let fresh = self.ready().first().copied().filter(|_| self.free_slots() > 0);
        rested.min().map(|(_, ticket)| ticket).or(fresh)
    }

    fn running(&self, pick: usize) -> Option<Ticket> {
        let running: Vec<_> = self.tasks.iter().filter(|t| t.state == State::Running).collect();
        running.get(pick % running.len().max(1)).map(|task| task.ticket)
    }

    fn set(&mut self, ticket: Ticket, state: State) {
        self.tasks.iter_mut().filter(|t| t.ticket == ticket).for_each(|task| task.state = state);
    }
}

#[derive(Clone, Debug)]
enum Step {
    Add(Option<Lane>, u64),
    Start,
    Finish(usize),
    Rest(usize, u64),
    Withdraw(u64),
    Tick,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (prop::option::weighted(0.8, 0..4u64), 1..4u64).prop_map(|(l, w)| Step::Add(l, w)),
        8 => Just(Step::Start),
        4 => any::<usize>().prop_map(Step::Finish),
        2 => (any::<usize>(), 0..3u64).prop_map(|(pick, time)| Step::Rest(pick, time)),
        1 => (0..3u64).prop_map(Step::Withdraw),
        2 => Just(Step::Tick),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_starts_what_the_model_would(slots in 1..5usize, steps in prop::collection::vec(step(), 0..150)) {
        let (mut scheduler, mut model) = (Scheduler::new(slots, WINDOW), Model { slots, tasks: vec![] });
        let (mut now, mut tickets) = (Instant::now(), 0..);
        for step in steps {
            match step {
                Step::Add(lane, weight) => {
                    let ticket = tickets.next().unwrap();
                    scheduler.add(ticket, lane, weight);
                    model.tasks.push(Task { ticket, lane, weight, state: State::Unstarted });
                }
                Step::Start => {
                    let next = model.next(now);
                    prop_assert_eq!(scheduler.start(now), next);
                    next.inspect(|&ticket| model.set(ticket, State::Running));
                }
                Step::Finish(pick) => if let Some(ticket) = model.running(pick) {
                    prop_assert_eq!(scheduler.finish(ticket), Some(ticket));
                    model.tasks.retain(|task| task.ticket != ticket);
                },
                Step::Rest(pick, time) => if let Some(ticket) = model.running(pick) {
                    let until = now + Duration::from_secs(time);
                    scheduler.rest(ticket, until);
                    model.set(ticket, State::Resting(until));
                },
                Step::Withdraw(third) => {
                    let is_lost = |task: &mut Task| task.ticket % 3 == third && task.state != State::Running;
                    let lost: Vec<_> = model.tasks.extract_if(.., is_lost).map(|t| t.ticket).collect();
                    prop_assert_eq!(scheduler.withdraw(|ticket| ticket % 3 == third), lost);
                }
                Step::Tick => now += Duration::from_secs(1),
            }
            prop_assert_eq!(scheduler.appetite(), model.appetite());
            prop_assert_eq!(scheduler.next_start(now) == Some(now), model.next(now).is_some());
            // Whatever is left will get its turn.
            let is_busy = model.free_slots() < slots;
            prop_assert!(scheduler.is_empty() || is_busy || model.next(now).is_some());
        }
    }
}
