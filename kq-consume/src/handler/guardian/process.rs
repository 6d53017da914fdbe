//! What runs inside the guardian process. Its stdin is the socket, and its stdout the table of pids.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut, Read, Seek};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Pid, Signal};

use super::suspension::Suspension;
use super::{HOLD, INPUT, NAME, RELEASE, SLOT_SIZE, STDERR, relay};
use crate::handler::family::{Family, GRACE};

/// How often a suspension takes its next step.
const STEP_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

/// Sleeps until the consumer ends, and then ends its commands. The partition locks and the workers'
/// inputs stay open until this returns, so no successor can start beside a command.
pub fn main() -> ExitCode {
    let _ = rustix::thread::set_name(NAME);
    let (mut partition_locks, mut pipes) = (Vec::new(), HashMap::new());
    let mut suspension: Option<Suspension> = None;
    let second_signal = loop {
        while let Some(suspension) = &mut suspension
            && !matches!(suspension, Suspension::Complete)
            && !wait_for_message()
        {
            suspension.advance(running_commands);
        }
        match receive() {
            ([HOLD], lock) => partition_locks.push(lock),
            ([what @ (INPUT | STDERR)], pipe) => {
                let (slot, _) = receive::<{ size_of::<usize>() }>();
                pipes.extend(pipe.map(|pipe| ((slot, what), pipe)));
            }
            ([RELEASE], _) => {
                let ((slot, _), ([what], _)) = (receive(), receive());
                if let Some(pipe) = pipes.remove(&(slot, what)).filter(|_| what == STDERR) {
                    relay::start(pipe);
                }
            }
            ([number], _) => match Signal::from_named_raw(number.into()) {
                Some(Signal::TSTP) => suspension = Suspension::begin(),
                Some(Signal::CONT) => resume(&mut suspension),
                other => break other,
            },
        }
    };
    let mut families = running_commands();
    for (_, pipe) in pipes.extract_if(|&(_, what), _| what == STDERR) {
        relay::start(pipe);
    }

    // If the user's second signal ended the consumer, the commands get it too, and can tidy up.
    if let Some(signal) = second_signal {
        Family::signal(&families, signal);
        resume(&mut suspension);
        repeat_until_ended(&mut families, |_| {});
    }
    // SIGKILL is sent repeatedly, because one round can miss a process that was being forked.
    repeat_until_ended(&mut families, |families| Family::signal(families, Signal::KILL));
    ExitCode::SUCCESS
}

fn resume(suspension: &mut Option<Suspension>) {
    if suspension.take().is_some() {
        Family::signal(&running_commands(), Signal::CONT);
    }
}

/// Waits up to [`STEP_INTERVAL`], and says whether the consumer has sent something or has gone.
fn wait_for_message() -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&STEP_INTERVAL)) == Ok(1)
}

/// Waits for bytes from the consumer, and returns them with the descriptor that came with them, if any
/// did. They are zeros if the consumer has gone.
fn receive<const COUNT: usize>() -> ([u8; COUNT], Option<OwnedFd>) {
    let mut bytes = [0; COUNT];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::WAITALL | RecvFlags::CMSG_CLOEXEC;
    let _ = recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut bytes)], &mut rights, flags);
    let descriptor = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    (bytes, descriptor)
}

/// The commands whose pids are in the table. A free slot holds 0, which is no pid.
fn running_commands() -> Vec<Family> {
    let mut table = Vec::new();
    if let Ok(descriptor) = io::stdout().as_fd().try_clone_to_owned() {
        // Nobody is left to hear of a failure, and the pids that were read still count.
        let mut file = File::from(descriptor);
        let _ = file.rewind().and_then(|()| file.read_to_end(&mut table));
    }
    let (slots, _) = table.as_chunks::<SLOT_SIZE>();
    let pids = slots.iter().map(|&slot| i32::from_ne_bytes(slot));
    pids.filter_map(|pid| Pid::from_raw(pid.max(0))).map(Family).collect()
}

/// Calls `act` on the families that are still alive, until none is or [`GRACE`] has passed.
fn repeat_until_ended(families: &mut Vec<Family>, act: impl Fn(&[Family])) {
    let began = Instant::now();
    while !families.is_empty() && began.elapsed() < GRACE {
        act(families);
        thread::sleep(Duration::from_millis(1));
        *families = Family::survivors(families).map(|(family, _)| family).collect();
    }
}
