//! `--id-per-file`: each file is a named input of its own. A file that cannot be stored is named,
//! and the others go on.

mod arrival;
mod listing;

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::thread;
use std::time::Duration;

use kq_core::cli::internals::{Bookmarks, Comparison, FileBookmark};
use kq_core::cli::{ProgressBar, Stop, plural};

use self::arrival::Arrival;
pub use self::listing::{Listed, list};
use crate::bookkeeper::Bookkeeper;
use crate::error::Error;
use crate::files::{self, Resolver};
use crate::input::{OpenInput, open_without_waiting};
use crate::load::Loader;
use crate::plan::Plan;
use crate::sink::Sink;

/// A run waits this often in all, and this long each time, for files that are still being written.
const MAX_WAITS: u32 = 200;
const WAIT: Duration = Duration::from_millis(10);

pub fn store_all<'a>(
    plan: &'a Plan,
    files: &'a [Listed],
    sink: &mut Sink<'a>,
    progress: &ProgressBar,
    stop: Stop,
) -> Result<(), Error> {
    Bookkeeper::run(plan, sink, stop, |keeper, sink| {
        let loader = Loader::new(&plan.format, progress, stop);
        let resolver = Resolver::default();
        let mut scan = Scan { plan, keeper, loader, resolver, waits_left: MAX_WAITS, stop };
        for file in files {
            match scan.store(file, sink) {
                Err(Error::BadInput(complaint)) => sink.problems.pass_over(complaint),
                stored => stored?,
            }
        }
        Ok(())
    })
}

struct Scan<'a> {
    plan: &'a Plan,
    keeper: &'a mut Bookkeeper,
    loader: Loader<'a>,
    resolver: Resolver,
    waits_left: u32,
    stop: Stop,
}

impl Scan<'_> {
    fn store<'s>(&mut self, listed: &'s Listed, sink: &mut Sink<'s>) -> Result<(), Error> {
        let path = listed.path.as_path();
        let cannot_read = |cause| Error::cannot_read(&path.display().to_string(), cause);
        let absolute = self.resolver.absolute(path).map_err(cannot_read)?;
        let stored = self.keeper.open_file(sink, &absolute)?;
        if stored.stamp.is_some()
            && fs::metadata(path).is_ok_and(|metadata| files::stamp(&metadata) == stored.stamp)
        {
            return Ok(());
        }
        let Some((file, metadata)) = self.open_finished(listed).map_err(cannot_read)? else {
            return Ok(());
        };
        if sink.problems.rejects().is_some_and(|rejects| rejects.is(&metadata)) {
            return Err(cannot_read(io::Error::other("it is the file of --rejects")));
        }
        let (name, stamp) = (path.display().to_string(), files::stamp(&metadata));
        sink.set_input(name.clone(), Some(path));
        sink.problems.expect_again(stored.rejected);
        // The key is the file's name as it was given, and another run may spell that otherwise.
        Bookmarks::begin_file(sink.producer_mut(), &stored, self.plan.is_keyed_by_file())?;

        let (keeper, is_atomic) = (&mut *self.keeper, self.plan.is_atomic);
        let mut progress = FileProgress { path, stored, marked: stored };
        let was = (metadata.len(), files::modified(&metadata));
        let input = OpenInput::finished(name, file, metadata, &self.plan.format, self.stop);
        let loaded = self.loader.load(input, sink, |sink| match progress.so_far(sink)? {
            Some(bookmark) if !is_atomic => progress.mark_part(keeper, sink, bookmark),
            _ => Ok(()),
        });
        let marked = match (&loaded, progress.so_far(sink)) {
            (Ok(()), Ok(Some(whole))) => {
                progress.mark(keeper, sink, FileBookmark { stamp, ..whole })
            }
            (Ok(()), _) => Err(progress.changed()),
            // As under `--id`, the records before a bad one are stored.
            (Err(Error::BadInput(_)), Ok(Some(part))) if !is_atomic => {
                progress.mark_part(keeper, sink, part)
            }
            (Err(_), _) => Ok(()),
        };
        keeper.roll_back(sink)?;
        Bookmarks::end_file(sink.producer_mut())?;
        let has_moved_on =
            || fs::metadata(path).is_ok_and(|is| (is.len(), files::modified(&is)) != was);
        match marked.and(loaded) {
            // Its writer has come back, so what looks like a fault may only be its unfinished end.
            Err(Error::BadInput(_)) if !listed.is_named && has_moved_on() => Ok(()),
            stored => stored,
        }
    }

    /// Opens a file once its writer has closed it. Else half a line could become a record, and the
    /// whole file would count as changed. Returns `None` for a folder's file that has left it, or has
    /// yet to arrive in full.
    fn open_finished(&mut self, listed: &Listed) -> io::Result<Option<(File, Metadata)>> {
        let file = match open_without_waiting(&listed.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !listed.is_named => {
                return Ok(None);
            }
            file => file?,
        };
        loop {
            let (why, is_stuck) = match Arrival::of(&file)? {
                Arrival::Finished(metadata) => return Ok(Some((file, metadata))),
                Arrival::Open { is_stuck } => ("it is still open for writing", is_stuck),
                Arrival::Recent => ("it has just changed and may not be complete", false),
            };
            if self.waits_left == 0 {
                if listed.is_named || is_stuck {
                    return Err(io::Error::other(format!("{why}, so it is left for a later run")));
                }
                return Ok(None);
            }
            self.waits_left -= 1;
            thread::sleep(WAIT);
        }
    }
}

/// One file's bookmark: as earlier runs left it, and as it was last marked.
struct FileProgress<'a> {
    path: &'a Path,
    stored: FileBookmark,
    marked: FileBookmark,
}

impl FileProgress<'_> {
    /// The bookmark for the records so far, unless those are fewer than are stored.
    fn so_far(&self, sink: &mut Sink<'_>) -> Result<Option<FileBookmark>, Error> {
        let rejected = sink.problems.bad_records().max(self.stored.rejected);
        match Bookmarks::compare_file(sink.producer_mut())? {
            Comparison::Behind => Ok(None),
            Comparison::Different => Err(self.changed()),
            Comparison::CaughtUp(input) => Ok(Some(FileBookmark { input, rejected, stamp: None })),
        }
    }

    fn mark_part(
        &mut self,
        keeper: &mut Bookkeeper,
        sink: &mut Sink<'_>,
        part: FileBookmark,
    ) -> Result<(), Error> {
        if part == (FileBookmark { stamp: None, ..self.marked }) {
            return Ok(());
        }
        self.mark(keeper, sink, part)
    }

    fn mark(
        &mut self,
        keeper: &mut Bookkeeper,
        sink: &mut Sink<'_>,
        bookmark: FileBookmark,
    ) -> Result<(), Error> {
        if bookmark == self.marked {
            return Ok(());
        }
        self.marked = bookmark;
        keeper.mark_file(sink, &bookmark)
    }

    fn changed(&self) -> Error {
        let (path, stored) = (self.path.display(), plural(self.stored.input.count, "record"));
        Error::bad_input(format!(
            "{path} has changed: it does not begin with the {stored} that it had; put it back, or \
             rename it to store all of it again"
        ))
    }
}
