//! Deciding which of a log's files to read, from where, and in what order.
//!
//! The files that the bookmark's marks have claimed are read on from those marks. Of the other rotated
//! files, those that are newer than the horizon are read from their start, and the named file last.

use kq_core::cli::internals::{LogBookmark, Mark, Opening};

use super::Result;
use super::claims::{Claims, copy_of};
use super::generation::{Cursor, Generation, Trail};
use super::survey::{Named, Survey};
use crate::files;

pub struct Route {
    /// The generations that have a mark, oldest first.
    pub known: Vec<Leg>,
    /// The generations that have not been begun, oldest first.
    pub new: Vec<Leg>,
    pub current: Current,
    /// The horizon until a new generation is begun.
    pub horizon: i64,
    /// Every rotated file that is stored, or is not wanted, once the route has reached the named file.
    pub passed: Vec<Generation>,
}

/// What has become of the newest generation that had been begun.
#[derive(PartialEq)]
pub enum Current {
    /// It is the last of the known ones.
    Found,
    /// None of it was stored, so it is among the new ones, if it has anything.
    Unread(Mark),
    Gone(Mark),
}

pub struct Leg {
    pub generation: Generation,
    pub mark: Mark,
    /// A cursor at the mark, if the search has left one.
    pub cursor: Option<Cursor>,
}

impl Leg {
    fn from_start(generation: Generation) -> Self {
        Self { mark: generation.mark(&Trail::default(), 0), generation, cursor: None }
    }

    /// The opening is noted even before a line has ended, to know the file by if it is copied.
    fn named_from_start(named: &Named) -> Self {
        let mut leg = Self::from_start(named.generation.clone());
        leg.mark.fingerprint.opening = Opening::of(named.first_bytes());
        leg
    }

    /// A leg with nothing left to read. The cursor is at the end.
    pub fn finished(generation: Generation, cursor: Cursor, lines: u64) -> Self {
        Self { mark: generation.mark(&cursor.trail, lines), generation, cursor: Some(cursor) }
    }
}

impl Route {
    /// The route of a first run, which starts at the top of the named file. The newest rotated file
    /// gets a mark at its end, since its writer may not have left it yet.
    pub fn first(survey: &Survey) -> Self {
        let named = survey.named.as_ref().map(|named| &named.generation);
        let (mut passed, mut known) = (survey.rotated.clone(), Vec::new());
        for generation in survey.rotated.iter().rev().filter(|it| it.size > 0) {
            if named.is_some_and(|named| matches!(copy_of(named, generation), Ok(Some(_)))) {
                passed.retain(|other| other.id != generation.id);
                continue;
            }
            // None of it is wanted, so it does not matter if it cannot be read.
            if let Ok(mut cursor) = generation.cursor_at(u64::MAX) {
                cursor.damage = None;
                known.push(Leg::finished(generation.clone(), cursor, 0));
            }
            break;
        }
        let new = Vec::from_iter(survey.named.as_ref().map(Leg::named_from_start));
        let unread = new.first().map(|leg| leg.mark.clone()).unwrap_or_default();
        let marks: Vec<_> = known.iter().map(|leg| leg.mark.clone()).collect();
        let horizon = horizon_at(unread.modified, &passed, &marks);
        Self { known, new, current: Current::Unread(unread), horizon, passed }
    }

    /// `held` are files that a follower still has open.
    pub fn resume(survey: &Survey, bookmark: &LogBookmark, held: &[Generation]) -> Result<Self> {
        let claims = Claims::settle(survey, bookmark, held)?;
        let is_named_known = claims.current().zip(claims.named).is_some_and(|(a, b)| a.id == b.id);
        let mut new = Vec::new();
        if !is_named_known {
            new.extend(claims.free.iter().filter(|it| claims.is_new(it)).cloned());
        }
        let current = match claims.current() {
            Some(_) => Current::Found,
            None if claims.is_gone(&new, survey.named.as_ref()) => {
                Current::Gone(bookmark.current.clone())
            }
            None => Current::Unread(bookmark.current.clone()),
        };
        let mut new: Vec<Leg> = new.into_iter().map(Leg::from_start).collect();
        new.extend(survey.named.as_ref().filter(|_| !is_named_known).map(Leg::named_from_start));

        let Claims { free, legs, horizon, named, copies: mut passed, .. } = claims;
        let known: Vec<Leg> = legs.into_iter().flatten().collect();
        passed.extend(free);
        passed.extend(known.iter().map(|leg| leg.generation.clone()));
        passed.retain(|generation| Some(generation.id) != named.map(|named| named.id));
        Ok(Self { known, new, current, horizon, passed })
    }
}

/// The horizon once the named file, which was modified at this time, is being read. Every later
/// generation will be modified later still.
pub fn horizon_at(modified: i64, passed: &[Generation], marks: &[Mark]) -> i64 {
    // A time in the future must not hide the generations until then.
    let present = files::now().max(modified);
    let unmarked = passed.iter().filter(|it| marks.iter().all(|mark| mark.file != it.id));
    let times =
        unmarked.filter(|it| it.modified <= present).map(|it| it.latest().saturating_add(1));
    times.fold(modified, i64::max)
}
