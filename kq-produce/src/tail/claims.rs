//! Finding the file that holds each marked generation now. A mark *claims* at most one file, and a
//! file is claimed at most once. The surest evidence is tried first.

use std::cmp::Reverse;

use kq_core::cli::internals::{FileId, LogBookmark, Mark};

use super::Result;
use super::generation::{Cursor, Fit, Generation};
use super::names::Rank;
use super::route::Leg;
use super::survey::{Named, Survey};
use crate::files::SECOND;

/// An empty file passes for logrotate's copy of a log only if it is at most this much older.
const EMPTY_COPY_AGE: i64 = 10 * SECOND;
/// No compression takes longer than this.
const PACKING_TIME: i64 = 6 * 3600 * SECOND;

/// If all of a rotated file is still at the start of the named one, returns a cursor at its end.
pub fn copy_of(named: &Generation, rotated: &Generation) -> Result<Option<Cursor>> {
    if !rotated.starts_like(named)? {
        return Ok(None);
    }
    let end = rotated.cursor_at(u64::MAX)?;
    Ok(matches!(named.fit(&rotated.mark(&end.trail, 0))?, Fit::Exact(_)).then_some(end))
}

pub struct Claims<'a> {
    pub named: Option<&'a Generation>,
    /// The rotated files that no mark has claimed, oldest first.
    pub free: Vec<Generation>,
    /// The marks, oldest first, and what each has claimed. The last is the current one.
    marks: Vec<&'a Mark>,
    pub legs: Vec<Option<Leg>>,
    /// The archives of all that the named file starts with, which no truncation will follow.
    pub copies: Vec<Generation>,
    pub horizon: i64,
}

impl<'a> Claims<'a> {
    /// `held` are files that a follower still has open.
    pub fn settle(
        survey: &'a Survey,
        bookmark: &'a LogBookmark,
        held: &[Generation],
    ) -> Result<Self> {
        let marks: Vec<&Mark> = bookmark.earlier.iter().chain([&bookmark.current]).collect();
        let mut claims = Self {
            named: survey.named.as_ref().map(|named| &named.generation),
            free: survey.rotated.clone(),
            legs: marks.iter().map(|_| None).collect(),
            marks,
            copies: Vec::new(),
            horizon: bookmark.horizon,
        };
        claims.claim_by_inode()?;
        claims.drop_copies()?;
        claims.claim_by_content()?;
        claims.claim_leftovers(held)?;
        Ok(claims)
    }

    fn last(&self) -> usize {
        self.marks.len() - 1
    }

    pub fn current(&self) -> Option<&Generation> {
        self.legs[self.last()].as_ref().map(|leg| &leg.generation)
    }

    fn claimed(&self) -> impl Iterator<Item = &Generation> {
        self.legs.iter().flatten().map(|leg| &leg.generation)
    }

    /// The marks that have claimed nothing, and have a content to go by. The one that is furthest in
    /// its file comes first, since fewer files can fit it.
    fn unplaced(&self) -> Vec<usize> {
        let is_unplaced =
            |&index: &usize| self.legs[index].is_none() && self.marks[index].position > 0;
        let mut indexes: Vec<_> = (0..self.marks.len()).filter(is_unplaced).collect();
        indexes.sort_by_key(|&index| Reverse(self.marks[index].position));
        indexes
    }

    fn claim(&mut self, index: usize, leg: Leg) {
        self.free.retain(|generation| generation.id != leg.generation.id);
        self.legs[index] = Some(leg);
    }

    fn fitting(&self, index: usize, generation: &Generation) -> Result<Option<Leg>> {
        let mark = self.marks[index];
        let Fit::Exact(cursor) = generation.fit(mark)? else { return Ok(None) };
        Ok(Some(Leg { generation: generation.clone(), mark: mark.clone(), cursor: Some(cursor) }))
    }

    /// A file that was only renamed. The inode counts for nothing in the named file, which may have
    /// been truncated.
    fn claim_by_inode(&mut self) -> Result<()> {
        for (index, mark) in self.marks.clone().into_iter().enumerate() {
            let Some(generation) = self.free.iter().find(|it| it.id == mark.file) else { continue };
            // This is what keeps a finished archive from being unpacked at every run.
            let leg = if generation.is_as_marked(mark) {
                Some(Leg { generation: generation.clone(), mark: mark.clone(), cursor: None })
            } else {
                self.fitting(index, generation)?
            };
            if let Some(leg) = leg {
                self.claim(index, leg);
            }
        }
        Ok(())
    }

    /// Under `copytruncate`, the named file and its copy hold the same lines until the truncation.
    fn drop_copies(&mut self) -> Result<()> {
        let Some(named) = self.named else { return Ok(()) };
        let is_same_file = self.marks[self.last()].file == named.id;
        let mut copies = Vec::new();
        for generation in self.free.iter().filter(|it| it.latest() >= self.horizon) {
            // A file that the named one has replaced is no copy of it, even if both have only a banner.
            let is_younger =
                generation.id.born > named.id.born && !generation.is_named_as_an_archive();
            if (is_same_file || is_younger)
                && let Some(end) = copy_of(named, generation)?
            {
                copies.push(generation.id);
                if end.is_packed() && end.damage.is_none() {
                    self.copies.push(generation.clone());
                }
            }
        }
        self.free.retain(|generation| !copies.contains(&generation.id));
        Ok(())
    }

    /// A file that was copied or compressed. Files that begin alike can all fit a mark, so it claims
    /// the oldest that is not older than the mark itself.
    fn claim_by_content(&mut self) -> Result<()> {
        for index in self.unplaced() {
            let is_current = index == self.last();
            let mut leg = match self.named {
                Some(named) if is_current => self.fitting(index, named)?,
                _ => None,
            };
            let modified = self.marks[index].modified;
            let earliest = if leg.is_some() { modified.max(self.horizon) } else { modified };
            for generation in &self.free {
                if generation.latest() >= earliest
                    && !(is_current && self.is_named_as_older(generation))
                    && let Some(rotated) = self.fitting(index, generation)?
                {
                    leg = Some(rotated);
                    break;
                }
            }
            if let Some(leg) = leg {
                self.claim(index, leg);
            }
        }
        Ok(())
    }

    /// The last resorts: a file whose time has gone back, a copy that lacks the last lines, and a
    /// file that has no name any more.
    fn claim_leftovers(&mut self, held: &[Generation]) -> Result<()> {
        for index in self.unplaced() {
            if let Some(leg) = self.find_out_of_date(index)? {
                self.claim(index, leg);
            }
        }
        if let Some(current) = self.current()
            && current.latest() < self.marks[self.last()].modified
        {
            self.horizon = self.horizon.min(current.modified);
        }
        for index in 0..self.marks.len() {
            let mark = self.marks[index];
            // Nothing shows whether a new file is a copy of one that was empty.
            let may_be_new = mark.position == 0 && self.free.iter().any(|it| self.is_new(it));
            let is_named = self.named.is_some_and(|named| named.id == mark.file);
            if self.legs[index].is_none()
                && !(may_be_new || is_named)
                && let Some(generation) = held.iter().find(|it| it.id == mark.file)
                && let Some(leg) = self.fitting(index, generation)?
            {
                self.claim(index, leg);
            }
        }
        Ok(())
    }

    fn find_out_of_date(&self, index: usize) -> Result<Option<Leg>> {
        let mark = self.marks[index];
        let is_late_enough = |generation: &&Generation| {
            self.legs[..index].iter().flatten().all(|Leg { generation: earlier, .. }| {
                earlier.modified < generation.modified || earlier.compare_names(generation).is_lt()
            })
        };
        for generation in self.free.iter().rev().filter(is_late_enough) {
            // logrotate gives an archive the time that its original had before the last writes.
            let was_being_packed = mark.modified.saturating_sub(generation.modified) < PACKING_TIME;
            match generation.fit(mark)? {
                Fit::Exact(cursor) if index == self.last() || was_being_packed => {
                    let (generation, mark) = (generation.clone(), mark.clone());
                    return Ok(Some(Leg { generation, mark, cursor: Some(cursor) }));
                }
                Fit::Short(end) if self.is_cut_copy(generation, &end, mark) => {
                    return Ok(Some(Leg::finished(generation.clone(), end, mark.lines)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Whether a file that starts as a mark's generation does, and ends before the mark, is a copy of
    /// it. Lines that are written during a copy or a compression can be read here, and reach no copy.
    fn is_cut_copy(&self, generation: &Generation, end: &Cursor, mark: &Mark) -> bool {
        let was_truncated = self.named.is_some_and(|named| named.id == mark.file);
        let age = mark.modified.saturating_sub(generation.modified);
        if end.trail.position == 0 {
            return (was_truncated || end.is_packed()) && (0..EMPTY_COPY_AGE).contains(&age);
        }
        end.damage.is_some() || (age >= 0 && (was_truncated || end.is_packed()))
    }

    pub fn is_new(&self, generation: &Generation) -> bool {
        // A file can have the very time of an old one, where the clock is coarse.
        let is_tied = generation.latest().saturating_add(1) == self.horizon;
        let is_late_enough =
            generation.latest() >= self.horizon || (is_tied && self.is_named_as_newer(generation));
        (is_late_enough || self.is_numbered_as_newer(generation))
            && !self.is_named_as_older(generation)
    }

    /// Whether its number shows a file to be newer than the current one, although the clock may have
    /// been set back. Where numbers count upwards, a lower one would have had an earlier mark.
    fn is_numbered_as_newer(&self, generation: &Generation) -> bool {
        let ranks = (generation.rank, self.current().map(|current| current.rank));
        matches!(ranks, (Rank::Number(number), Some(Rank::Number(current))) if number < current)
            && generation.size > 0
            && (self.marks.len() == 1 || self.ageing_numbers().is_some())
    }

    /// The numbers of the claimed files, oldest first, if they show that an older file has a higher
    /// one. It takes two files to show that.
    fn ageing_numbers(&self) -> Option<Vec<u64>> {
        let numbers = self.claimed().filter_map(|claimed| match claimed.rank {
            Rank::Number(number) => Some(number),
            _ => None,
        });
        Some(Vec::from_iter(numbers)).filter(|it| it.len() > 1 && it.is_sorted_by(|a, b| a > b))
    }

    fn is_named_as_newer(&self, generation: &Generation) -> bool {
        let is_order_known =
            !matches!(generation.rank, Rank::Number(_)) || self.ageing_numbers().is_some();
        is_order_known && self.current().is_some_and(|it| generation.compare_names(it).is_gt())
    }

    /// Whether its name shows a file to be older than a claimed one, whatever its time says.
    fn is_named_as_older(&self, generation: &Generation) -> bool {
        let oldest_number = self.ageing_numbers().map_or(u64::MAX, |numbers| numbers[0]);
        let mut rotated = self.claimed().filter(|it| Some(it.id) != self.named.map(|it| it.id));
        rotated.any(|claimed| match (generation.rank, claimed.rank) {
            (Rank::Day(day), Rank::Day(other)) if day != other => day < other,
            (Rank::Number(number), _) if number > oldest_number => true,
            _ => generation.modified <= self.horizon && generation.compare_names(claimed).is_lt(),
        })
    }

    /// Whether the log's files have been replaced by copies of themselves: the named file has kept its
    /// time, or a rotated one its size, under a new inode.
    fn is_restored(&self) -> bool {
        let (mark, Some(named)) = (self.marks[self.last()], self.named) else { return false };
        let is_a_copy = |leg: &Leg| {
            let Leg { generation, mark, .. } = leg;
            generation.id != mark.file && mark.position > 0 && generation.size == mark.size
        };
        let has_its_time = (named.modified..=named.latest()).contains(&mark.modified);
        named.id != mark.file
            && ((has_its_time && named.size == mark.size)
                || self.legs.iter().flatten().any(is_a_copy))
    }

    /// Whether lines may have been lost with a current generation that nothing has claimed.
    pub fn is_gone(&self, new: &[Generation], named: Option<&Named>) -> bool {
        let mark = self.marks[self.last()];
        if mark.position > 0 {
            return true;
        }
        let opening = &mark.fingerprint.opening;
        let is_still_named = named.is_some_and(|named| opening.is_start_of(named.first_bytes()));
        if mark.file == FileId::default() || is_still_named || self.is_restored() {
            return false;
        }
        // An empty file has no content to be known by. But rotation deletes the oldest files first,
        // so a copy or an archive of it is still there if an earlier generation is.
        let may_have_expired = self.marks.len() > 1 && self.claimed().next().is_none();
        if self.named.is_some_and(|named| named.id == mark.file) {
            may_have_expired && !new.is_empty()
        } else {
            may_have_expired || !new.iter().any(Generation::is_named_as_an_archive)
        }
    }
}
