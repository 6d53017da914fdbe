//! The file that bad records are set aside in.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use kq_core::cli::{Failure, is_torn, plural, sync_name};

use crate::cut::Format;
use crate::halt::Halt;

pub struct Rejects<'a> {
    path: &'a Path,
    file: BufWriter<File>,
    is_regular: bool,
    is_synced: bool,
    /// What ends a record, until the first has been written.
    end: Option<&'a [u8]>,
    count: u64,
    /// Where the first was, and what was wrong with it.
    first: String,
}

impl<'a> Rejects<'a> {
    pub fn open(path: &'a Path, format: &'a Format, inputs: &[Metadata]) -> Result<Self, Failure> {
        let found = fs::metadata(path).ok();
        // A terminal or /dev/null does not give back what is written to it.
        let is_read_back = |it: &Metadata| {
            let is_it = |input: &Metadata| (input.dev(), input.ino()) == (it.dev(), it.ino());
            !it.file_type().is_char_device() && inputs.iter().any(is_it)
        };
        if found.as_ref().is_some_and(is_read_back) {
            let path = path.display();
            return Err(Failure::usage(format!("--rejects names {path}, which is also an input")));
        }
        let open = || {
            let file = File::options().append(true).create(true).open(path)?;
            Ok((file.metadata()?.is_file(), BufWriter::with_capacity(64 << 10, file)))
        };
        let (is_regular, file) = open().map_err(|error| cannot_write(path, error))?;
        let end = match format {
            Format::Whole => None,
            Format::Delimited(separator) => Some(&**separator),
            _ => Some(&b"\n"[..]),
        };
        Ok(Self { path, file, is_regular, is_synced: true, end, count: 0, first: String::new() })
    }

    /// Counts a bad record, whose bytes are to follow.
    pub fn begin(&mut self, complaint: String) {
        if self.count == 0 {
            self.first = complaint;
        }
        self.count += 1;
    }

    /// A record is in the file once it has ended, so a kill cannot lose it and keep later ones.
    pub fn write(&mut self, bytes: &[u8], is_end: bool) -> Result<(), Halt> {
        self.is_synced = false;
        let written = self.end_torn_record().and_then(|()| self.file.write_all(bytes));
        let written = written.and_then(|()| if is_end { self.file.flush() } else { Ok(()) });
        written.map_err(|error| Halt::Failed(cannot_write(self.path, error)))
    }

    fn end_torn_record(&mut self) -> io::Result<()> {
        match self.end.take() {
            Some(end) if self.is_regular && is_torn(self.file.get_ref(), end)? => {
                self.file.write_all(end)
            }
            _ => Ok(()),
        }
    }

    pub fn sync(&mut self) -> Result<(), Halt> {
        if std::mem::replace(&mut self.is_synced, true) {
            return Ok(());
        }
        let sync = |file: &File| match self.is_regular {
            true => file.sync_data().and_then(|()| sync_name(file)),
            false => Ok(()),
        };
        let synced = self.file.flush().and_then(|()| sync(self.file.get_ref()));
        synced.map_err(|error| Halt::Failed(cannot_write(self.path, error)))
    }

    /// What there is to tell, if anything has been set aside.
    pub fn account(&self) -> Option<String> {
        let (count, path) = (plural(self.count, "bad record"), self.path.display());
        (self.count > 0).then(|| format!("set {count} aside in {path} (the first: {})", self.first))
    }
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::new(format!("cannot write bad records to {}: {error}", path.display()))
}
