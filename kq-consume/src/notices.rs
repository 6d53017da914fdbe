//! Telling users, on stderr, what may surprise them. Nothing here changes what a run does.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use kq_core::cli::internals::groups::is_paused;
use kq_core::cli::{Stop, say, suggested_command};
use kq_core::{ErrorKind, Event, GroupName, Start, TopicName};

use crate::plan::{HandlerPlan, Plan};

/// A run that ends this soon after a signal was not waiting for anything, and needs no explanation.
const PROMPT_STOP: Duration = Duration::from_millis(100);

/// Tells the user of an event that needs no action from the consumer.
pub fn tell_of_event(event: Event<'_>) {
    match event {
        Event::Stalled(cause) => say(kq_core::cli::explain(&cause)),
        Event::Missed(missed) => say(missed),
        _ => {}
    }
}

/// Names the topics that a follower has waited for in vain, which may be mistyped.
pub fn tell_of_missing_topics(plan: &Plan) {
    for error in plan.topics.iter().filter_map(|topic| plan.missing_topic_error(topic)) {
        say(format!("{error}; it did not appear before --idle-timeout ended the run"));
    }
}

/// Says what the run is about to do that its command line does not show.
pub fn introduce(plan: &Plan) {
    if let Some(argument) = plan.handler.as_ref().and_then(|handler| handler.literal_braces()) {
        say(format!(
            "the {{}} in '{}' stays as it is; only an argument that is exactly {{}} becomes the \
             value, as in sh -c './send \"$1\"' sh {{}}",
            argument.display()
        ));
    }
    if plan.handler.as_ref().is_some_and(HandlerPlan::drops_keys) {
        say("a batch's results get no keys; to keep them, use -J and --to-format envelope");
    }
    if let Some(handler) = plan.handler.as_ref().filter(|handler| handler.is_short_of_files) {
        say(format!("the hard limit on open files (ulimit -Hn) allows only -j {}", handler.jobs));
    }
    if let Some(group) = plan.group.as_ref().filter(|group| is_paused(&plan.store, group)) {
        let store = suggested_command::store_flag(&plan.store);
        let resume = suggested_command::admin("group resume", group.as_str(), &store);
        say(format!("group '{group}' is paused, and gets no records until: {resume}"));
    }
    for topic in &plan.topics {
        match (plan.missing_topic_error(topic), &plan.group) {
            (Some(error), _) if plan.follows => say(format!("{error}; waiting for '{topic}'")),
            (None, Some(group)) => tell_of_start(plan, group, topic),
            _ => {}
        }
    }
}

/// Says that a search has found nothing, and why that may be, since it prints nothing and exits 0.
pub fn tell_of_empty_search(plan: &Plan) {
    match plan.offset {
        Some(Start::Last(count)) => say(format!(
            "no record was selected; -o -{count} searches only the last {count} of each partition"
        )),
        _ => say("no record was selected"),
    }
}

/// A mistyped group has handled nothing, so every record would seem to wait for it.
pub fn warn_of_peek_at_new_group(plan: &Plan) {
    let Some(group) = &plan.peeked else { return };
    let start = starting_point(plan);
    match plan.store.commits(group) {
        Ok(commits) => {
            let is_new = |topic: &&TopicName| !commits.keys().any(|it| it.topic == **topic);
            for topic in plan.topics.iter().filter(is_new) {
                say(format!(
                    "group '{group}' is new to topic '{topic}', and would start at {start}"
                ));
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            say(format!("{error}; a new group would start at {start}"));
        }
        // Peeking will meet the same error, and report it.
        Err(_) => {}
    }
}

fn starting_point(plan: &Plan) -> &'static str {
    if plan.offset == Some(Start::End) { "its end" } else { "the oldest record" }
}

fn tell_of_start(plan: &Plan, group: &GroupName, topic: &TopicName) {
    let has_joined = match plan.store.commits(group) {
        Ok(commits) => commits.keys().any(|committed| committed.topic == *topic),
        Err(error) if error.kind() == ErrorKind::NotFound => false,
        // Joining the group will meet the same error, and report it.
        Err(_) => return,
    };
    if !has_joined {
        let start = starting_point(plan);
        say(format!("group '{group}' is new to topic '{topic}', and starts at {start}"));
    } else if plan.offset.is_some() {
        say(format!(
            "group '{group}' has a place in topic '{topic}', so -o has no effect; kq-admin group \
             reset moves it"
        ));
    }
}

/// Does `work`, and says why if a signal does not end it at once.
pub fn explaining_a_slow_stop<T>(stop: Stop, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        // Nothing is ever sent. The channel closes when `work` returns and `_working` is dropped.
        let (_working, ended) = mpsc::channel::<()>();
        let outlasts_a_wait =
            move || ended.recv_timeout(PROMPT_STOP) == Err(RecvTimeoutError::Timeout);
        // If no thread can be started, the work goes on without the explanation.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while stop.signal().is_none() && outlasts_a_wait() {}
            if outlasts_a_wait() {
                say("waiting for running commands to finish; a second Ctrl-C stops them");
            }
        });
        work()
    })
}
