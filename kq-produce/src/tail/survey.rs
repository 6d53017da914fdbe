//! A log's files at one instant, although a writer and logrotate go on beside the search for them.
//!
//! The named file is measured first, and the rotated ones after it. So whatever was written to an
//! older file before a line of the named one is part of the survey too.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use kq_core::cli::internals::Mark;

use super::folders::Folders;
use super::generation::{Fit, Generation, Trail, id_of};
use super::log::{Log, Place, name_of};
use super::names::{self, LogName, Rank};
use super::{Interruption, Result};
use crate::files::{SECOND, not_a_regular_file};
use crate::input::open_without_waiting;

pub struct Survey {
    pub named: Option<Named>,
    /// Oldest first.
    pub rotated: Vec<Generation>,
}

/// The file that has the log's name.
pub struct Named {
    pub generation: Generation,
    /// Its first and last bytes as they lie in the file, up to its size.
    trail: Trail,
}

impl Named {
    fn open(path: &Path, unpacks: bool) -> Result<Option<Self>> {
        let failed = |cause| Interruption::of(path, cause);
        let file = match open_without_waiting(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(failed)?,
        };
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Err(failed(not_a_regular_file()));
        }
        let found = Generation::new(path.into(), Rank::Unknown, &metadata);
        let generation = Generation { unpacks, file: Some(file.into()), ..found };
        Ok(Some(Self { trail: raw_trail(&generation)?, generation }))
    }

    pub fn first_bytes(&self) -> &[u8] {
        &self.trail.head
    }

    /// Fails if the file has been truncated since the survey, even if it has grown again. If not,
    /// all that has been read of it so far was of one generation.
    pub fn check_is_intact(&self) -> Result<()> {
        let is_intact = raw_trail(&self.generation)? == self.trail;
        if is_intact { Ok(()) } else { Err(Interruption::Moved) }
    }
}

fn raw_trail(generation: &Generation) -> Result<Trail> {
    let raw = Generation { unpacks: false, ..generation.clone() };
    Ok(raw.cursor_at(raw.size)?.trail)
}

impl Survey {
    /// `unpacks` is for the named file. A rotated one is unpacked whatever the format of its records.
    pub fn take(
        log: &Log<'_>,
        marks: &[Mark],
        unpacks: bool,
        folders: &mut Folders,
    ) -> Result<Self> {
        let named = Named::open(log.path, unpacks)?;
        let named_id = named.as_ref().map(|named| named.generation.id);
        let mut search = Search { log, places: log.places(), named: named.as_ref(), folders };
        let (first, mut rotated) = (search.find_all(marks)?, search.find_all(marks)?);

        // A search beside a rename can miss a file. Two that agree had no rename between them.
        let is_same = |(a, b): (&Generation, &Generation)| a.path == b.path && a.id == b.id;
        if first.len() != rotated.len()
            || !first.iter().zip(&rotated).all(is_same)
            || fs::metadata(log.path).ok().map(|metadata| id_of(&metadata)) != named_id
        {
            return Err(Interruption::Moved);
        }
        drop_unfinished_archives(&mut rotated)?;
        let unit = if rotated.iter().any(|it| it.latest() > it.modified) { SECOND } else { 1 };
        rotated
            .sort_by(|a, b| (a.modified / unit).cmp(&(b.modified / unit)).then(a.compare_names(b)));
        Ok(Self { named, rotated })
    }
}

struct Search<'a> {
    log: &'a Log<'a>,
    places: Vec<Place>,
    named: Option<&'a Named>,
    folders: &'a mut Folders,
}

impl Search<'_> {
    fn find_all(&mut self, marks: &[Mark]) -> Result<Vec<Generation>> {
        let mut found = Vec::new();
        let unreadable = |error: glob::GlobError| {
            let folder = error.path().to_owned();
            Interruption::of(&folder, error.into())
        };
        for path in self.log.matches().map_err(unreadable)? {
            found.extend(examine(path, name_of(self.log.path))?);
        }
        for place in &self.places {
            let listing = match self.folders.list(&place.folder) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                listing => listing.map_err(|cause| Interruption::of(&place.folder, cause))?,
            };
            let (log, stem) = (place.name(), place.name().stem());
            for name in listing.starting_with(stem).filter(|name| log.rotates_to(name)) {
                found.extend(examine(place.path_of(name), log)?);
            }

            // A file that was renamed in some other way still has its inode. Its new name then shows
            // how the files that were rotated after it are named.
            for mark in marks {
                let mut known = found.iter().chain(self.named.map(|named| &named.generation));
                if !known.any(|generation| generation.id == mark.file)
                    && let Some(name) = listing.name_of(mark.file.inode)
                    && let Some(renamed) = examine(place.path_of(name), log)?
                    && is_marked(&renamed, mark)?
                {
                    found.push(renamed);
                    for other in listing.starting_with(stem) {
                        if names::have_one_shape(name, other) && !names::have_one_shape(name, log.0)
                        {
                            found.extend(examine(place.path_of(other), log)?);
                        }
                    }
                }
            }
        }
        let mut seen: HashSet<_> = self.named.iter().map(|named| named.generation.id).collect();
        found.retain(|generation| seen.insert(generation.id));
        Ok(found)
    }
}

/// Returns `None` for what is not a regular file.
fn examine(path: PathBuf, log: LogName<'_>) -> Result<Option<Generation>> {
    let metadata = match fs::metadata(&path) {
        Err(_) if path.is_symlink() => return Ok(None),
        metadata => metadata.map_err(|cause| Interruption::of(&path, cause))?,
    };
    let rank = log.rank(name_of(&path).0);
    Ok(metadata.is_file().then(|| Generation::new(path, rank, &metadata)))
}

/// An inode number is soon used again, so it takes the time of birth or the content to be sure.
fn is_marked(generation: &Generation, mark: &Mark) -> Result<bool> {
    Ok(generation.id == mark.file
        && (mark.file.born != 0 || mark.position > 0)
        && matches!(generation.fit(mark)?, Fit::Exact(_)))
}

/// A compressor removes its original only once the archive is whole.
fn drop_unfinished_archives(rotated: &mut Vec<Generation>) -> Result<()> {
    let mut unfinished = Vec::new();
    for archive in rotated.iter().filter(|it| it.is_named_as_an_archive()) {
        let original = names::unpacked(archive.path.as_os_str().as_bytes());
        // An archive that is older and has other content is of an earlier file with that name.
        if let Some(original) = rotated.iter().find(|it| it.path.as_os_str().as_bytes() == original)
            && (archive.modified > original.latest() || archive.starts_like(original)?)
        {
            unfinished.push(archive.id);
        }
    }
    rotated.retain(|generation| !unfinished.contains(&generation.id));
    Ok(())
}
