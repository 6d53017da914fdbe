//! Which task may run next. It is a pure state machine: the caller brings the time, and does the work.
//!
//! A task *waits* behind the earlier tasks of its lane, and is *ready* when there are none. From its
//! first start to its end it holds a slot, whether it is *running* or *postponed* until a retry. So
//! with one slot every task runs in order, and an outage uses up the retries of only as many tasks
//! as there are slots. A task that is *parked* leaves the scheduler, with the others of its key.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Instant;

/// Tasks of one lane run one at a time, in order.
pub type Lane = u64;
/// Tasks are numbered as they are added, so a lower id means an older task.
pub type TaskId = u64;

pub struct Scheduler<T> {
    slots: usize,
    /// No more tasks are wanted while `weight` is at least this.
    window: u64,
    /// The total weight of the tasks that have no slot yet.
    weight: u64,
    next_id: TaskId,
    tasks: BTreeMap<TaskId, Entry<T>>,
    lanes: HashMap<Lane, VecDeque<TaskId>>,
    ready: BTreeSet<TaskId>,
    running: BTreeSet<TaskId>,
    postponed: BTreeSet<(Instant, TaskId)>,
}

struct Entry<T> {
    task: T,
    lane: Option<Lane>,
    /// The task's part of the total weight, which is 0 once it has a slot.
    weight: u64,
}

impl<T> Scheduler<T> {
    pub fn new(slots: usize, window: u64) -> Self {
        Self {
            slots,
            window,
            weight: 0,
            next_id: 0,
            tasks: BTreeMap::new(),
            lanes: HashMap::new(),
            ready: BTreeSet::new(),
            running: BTreeSet::new(),
            postponed: BTreeSet::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn tasks(&self) -> impl Iterator<Item = &T> {
        self.tasks.values().map(|entry| &entry.task)
    }

    /// The tasks that are not running.
    pub fn idle_tasks_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let idle = self.tasks.iter_mut().filter(|(id, _)| !self.running.contains(id));
        idle.map(|(_, entry)| &mut entry.task)
    }

    pub fn window(&self) -> u64 {
        self.window
    }

    /// How much of the window is used.
    pub fn weight(&self) -> u64 {
        self.weight
    }

    pub fn task(&mut self, id: TaskId) -> &mut T {
        &mut self.entry(id).task
    }

    fn entry(&mut self, id: TaskId) -> &mut Entry<T> {
        let entry = self.tasks.get_mut(&id);
        entry.unwrap_or_else(|| unreachable!("an id is not used after its task has ended"))
    }

    fn free_slots(&self) -> usize {
        self.slots - self.running.len() - self.postponed.len()
    }

    /// How many more tasks could start at once. It is 0 while the window is full.
    pub fn capacity(&self) -> usize {
        if self.weight < self.window {
            self.free_slots().saturating_sub(self.ready.len())
        } else {
            0
        }
    }

    /// A task without a lane is free to run beside any other.
    pub fn add(&mut self, task: T, lane: Option<Lane>, weight: u64) {
        let id = self.next_id;
        self.next_id += 1;
        self.weight += weight;
        self.tasks.insert(id, Entry { task, lane, weight });
        let is_first = match lane {
            Some(lane) => {
                let queue = self.lanes.entry(lane).or_default();
                queue.push_back(id);
                queue.len() == 1
            }
            None => true,
        };
        if is_first {
            self.ready.insert(id);
        }
    }

    /// When a task can next start. `None` means not before a task has ended or been added.
    pub fn next_start(&self, now: Instant) -> Option<Instant> {
        if self.free_slots() > 0 && !self.ready.is_empty() {
            return Some(now);
        }
        self.postponed.first().map(|&(until, _)| until.max(now))
    }

    /// The task that is to start now: a postponed one that is due, or else the oldest that is ready.
    pub fn peek(&self, now: Instant) -> Option<TaskId> {
        match self.postponed.first() {
            Some(&(until, id)) if until <= now => Some(id),
            _ if self.free_slots() > 0 => self.ready.first().copied(),
            _ => None,
        }
    }

    /// Starts the task that [`Self::peek`] gives.
    pub fn start(&mut self, now: Instant) -> Option<TaskId> {
        let id = self.peek(now)?;
        if !self.ready.remove(&id) {
            self.postponed.pop_first();
        }
        self.weight -= std::mem::take(&mut self.entry(id).weight);
        self.running.insert(id);
        Some(id)
    }

    /// Has a running task start again later. It keeps its slot meanwhile.
    pub fn postpone(&mut self, id: TaskId, until: Instant) {
        self.running.remove(&id);
        self.postponed.insert((until, id));
    }

    /// Takes a task out, which lets the next of its lane go. After a failure that leaves its records
    /// for the next run, the caller must start nothing more.
    pub fn remove(&mut self, id: TaskId) -> Option<T> {
        let Entry { task, lane, weight } = self.tasks.remove(&id)?;
        self.weight -= weight;
        if !self.running.remove(&id) && !self.ready.remove(&id) {
            self.postponed.retain(|&(_, other)| other != id);
        }
        if let Some(lane) = lane
            && let Some(queue) = self.lanes.get_mut(&lane)
            && let Ok(index) = queue.binary_search(&id)
        {
            queue.remove(index);
            if queue.is_empty() {
                self.lanes.remove(&lane);
            } else if index == 0 {
                self.ready.insert(queue[0]);
            }
        }
        Some(task)
    }

    /// Takes out the tasks that are not running and that `is_lost` holds for.
    pub fn withdraw(&mut self, is_lost: impl Fn(&T) -> bool) -> Vec<T> {
        let idle = self.tasks.iter().filter(|(id, _)| !self.running.contains(id));
        let lost: Vec<_> =
            idle.filter(|(_, entry)| is_lost(&entry.task)).map(|(&id, _)| id).collect();
        lost.into_iter().filter_map(|id| self.remove(id)).collect()
    }
}
