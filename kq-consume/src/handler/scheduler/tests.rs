//! The scheduler against a model that keeps one list, and searches it for every answer.

use std::time::Duration;

use proptest::prelude::*;

use super::*;

const WINDOW: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Unstarted,
    Running,
    Postponed(Instant),
}

#[derive(Clone, Copy)]
struct Task {
    id: TaskId,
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

    fn ready(&self) -> Vec<TaskId> {
        let is_first = |task: &&Task| {
            let is_ahead = |other: &Task| other.id < task.id && other.lane == task.lane;
            task.lane.is_none() || !self.tasks.iter().any(is_ahead)
        };
        let unstarted = self.tasks.iter().filter(|task| task.state == State::Unstarted);
        unstarted.filter(is_first).map(|task| task.id).collect()
    }

    fn capacity(&self) -> usize {
        let unstarted = self.tasks.iter().filter(|task| task.state == State::Unstarted);
        let has_room = unstarted.map(|task| task.weight).sum::<u64>() < WINDOW;
        if has_room { self.free_slots().saturating_sub(self.ready().len()) } else { 0 }
    }

    fn next(&self, now: Instant) -> Option<TaskId> {
        let due = self.tasks.iter().filter_map(|task| match task.state {
            State::Postponed(until) if until <= now => Some((until, task.id)),
            _ => None,
        });
        let fresh = self.ready().first().copied().filter(|_| self.free_slots() > 0);
        due.min().map(|(_, id)| id).or(fresh)
    }

    fn running(&self, pick: usize) -> Option<TaskId> {
        let running: Vec<_> = self.tasks.iter().filter(|t| t.state == State::Running).collect();
        running.get(pick % running.len().max(1)).map(|task| task.id)
    }

    fn set(&mut self, id: TaskId, state: State) {
        if let Some(task) = self.tasks.iter_mut().find(|task| task.id == id) {
            task.state = state;
        }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Add(Option<Lane>, u64),
    Start,
    Remove(usize),
    Postpone(usize, u64),
    Withdraw(u64),
    Tick,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (prop::option::weighted(0.8, 0..4u64), 1..4u64).prop_map(|(l, w)| Step::Add(l, w)),
        8 => Just(Step::Start),
        4 => any::<usize>().prop_map(Step::Remove),
        2 => (any::<usize>(), 0..3u64).prop_map(|(pick, time)| Step::Postpone(pick, time)),
        1 => (0..3u64).prop_map(Step::Withdraw),
        2 => Just(Step::Tick),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn it_starts_what_the_model_would(slots in 1..5usize, steps in prop::collection::vec(step(), 0..150)) {
        let (mut scheduler, mut model) = (Scheduler::new(slots, WINDOW), Model { slots, tasks: vec![] });
        let (mut now, mut ids) = (Instant::now(), 0..);
        for step in steps {
            match step {
                Step::Add(lane, weight) => {
                    let id = ids.next().unwrap();
                    scheduler.add(id, lane, weight);
                    model.tasks.push(Task { id, lane, weight, state: State::Unstarted });
                }
                Step::Start => {
                    let next = model.next(now);
                    prop_assert_eq!(scheduler.start(now), next);
                    if let Some(id) = next {
                        model.set(id, State::Running);
                    }
                }
                Step::Remove(pick) => if let Some(id) = model.running(pick) {
                    prop_assert_eq!(scheduler.remove(id), Some(id));
                    model.tasks.retain(|task| task.id != id);
                },
                Step::Postpone(pick, time) => if let Some(id) = model.running(pick) {
                    let until = now + Duration::from_secs(time);
                    scheduler.postpone(id, until);
                    model.set(id, State::Postponed(until));
                },
                Step::Withdraw(third) => {
                    let is_lost = |task: &mut Task| task.id % 3 == third && task.state != State::Running;
                    let lost: Vec<_> = model.tasks.extract_if(.., is_lost).map(|t| t.id).collect();
                    prop_assert_eq!(scheduler.withdraw(|id| id % 3 == third), lost);
                }
                Step::Tick => now += Duration::from_secs(1),
            }
            prop_assert_eq!(scheduler.capacity(), model.capacity());
            prop_assert_eq!(scheduler.next_start(now) == Some(now), model.next(now).is_some());
            // Whatever is left will get its turn.
            let is_busy = model.free_slots() < slots;
            prop_assert!(scheduler.is_empty() || is_busy || model.next(now).is_some());
        }
    }
}
