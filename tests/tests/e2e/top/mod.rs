//! `kq-admin top`, in a real terminal.

mod window;

use kq_tests::{Kq, Signal, wait_for, wait_until};

use self::window::Window;
use crate::fixtures::two_by_two;

#[test]
#[cfg(not(feature = "kafka"))]
fn it_needs_a_terminal_and_a_store() {
    let kq = Kq::new();
    kq.sh("kq-admin top").fails(1, "needs a terminal");
    kq.sh("kq-admin top >&2").on_terminal().fails(1, "does not exist");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn it_follows_the_store_through_work_damage_and_repair() {
    let kq = two_by_two();
    let mut window = Window::open(&kq, "");
    window.shows(&["a t 0 ", " 2 ", "no member"]);
    let _member = kq.spawn("kq-consume t -g a -F");
    window.shows(&["a t 1 ", "caught up"]);
    kq.sh("kq-admin group pause b").ok();
    window.shows(&["b t 0 ", "paused "]);
    kq.sh("mv store/topics/t/head head; seq 70 | kq-produce u").ok();
    window.shows(&["! ", "topics/t"]);
    window.shows(&["b u 0 ", " 72 ", "▇"]);
    kq.sh("mv head store/topics/t/head").ok();
    window.shows(&["b t 0 "]);
    wait_until("the fault has gone", || !window.screen().contents().contains('!'));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn it_fails_and_says_why_when_the_store_is_replaced() {
    let kq = two_by_two();
    let mut window = Window::open(&kq, "");
    window.shows(&["q quit"]);
    kq.sh("kq-admin backup saved; mv -T store ruined; mv -T saved store").ok();
    window.exits(1);
    assert!(window.screen().contents().contains("was moved, replaced or deleted"));
}

#[test]
fn every_way_out_restores_the_terminal() {
    let kq = two_by_two();
    for way in [Ok("q"), Ok("\x1b"), Ok("\x03"), Err(Signal::TERM), Err(Signal::INT)] {
        let mut window = Window::open(&kq, "");
        window.shows(&["q quit"]);
        wait_for([false; 3], || window.is_restored());
        match way {
            Ok(keys) => window.press(keys),
            Err(signal) => window.signal(signal),
        }
        window.ends_cleanly();
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_resumed() {
    let kq = two_by_two();
    let mut window = Window::open(&kq, "");
    window.shows(&["q quit"]);
    window.press("\x1a");
    wait_until("top has stopped", || window.is_stopped());
    wait_for([true; 3], || window.is_restored());
    window.signal(Signal::CONT);
    window.shows(&["GROUP TOPIC"]);
    wait_for([false; 3], || window.is_restored());
    window.press("q");
    window.ends_cleanly();
}

#[test]
#[cfg(not(feature = "kafka"))]
fn it_ranks_scrolls_and_fits_any_window() {
    let kq = Kq::new();
    kq.sh("seq 99 | kq-produce t --partitions 1
           for n in $(seq 10 39); do kq-consume t -g g$n -n $((50 - n)); done")
        .ok();
    let mut window = Window::open(&kq, "");
    window.shows(&["groups 1-17 of 30"]);
    assert!(window.screen().rows(0, 80).nth(3).unwrap().starts_with("g39 "));
    window.press("G");
    window.shows(&["g10 t", " 59 "]);
    window.press("g");
    window.shows(&["groups 1-17 of 30"]);
    window.resize(3, 14);
    window.shows(&["GROUP LAG"]);
    window.shows(&["g39 88"]);
    window.resize(50, 200);
    window.shows(&["g10 t", "no member"]);
    window.press("q");
    window.ends_cleanly();
}

#[test]
#[cfg(not(feature = "kafka"))]
fn colour_follows_no_color() {
    let kq = two_by_two();
    let has_colour = |no_color| {
        let mut window = Window::open(&kq, no_color);
        window.shows(&["q quit"]);
        let screen = window.screen();
        assert!(screen.cell(2, 0).unwrap().inverse());
        let mut cells = (0..24 * 80).filter_map(|at| screen.cell(at / 80, at % 80));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default)
    };
    assert_eq!([has_colour(""), has_colour("1")], [true, false]);
}
