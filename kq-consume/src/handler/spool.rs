//! Bytes that are kept for a while: in memory if they are few, else in a file without a name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use kq_core::cli::{Failure, no_temporary_file};
use rustix::fs::{MemfdFlags, memfd_create};

const IN_MEMORY: usize = 64 << 10;

/// All writing comes before any reading.
#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    /// What comes after the file's bytes.
    tail: Vec<u8>,
    length: u64,
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn reader(&mut self) -> io::Result<Box<dyn BufRead + '_>> {
        let Some(file) = &mut self.file else { return Ok(Box::new(&self.tail[..])) };
        file.rewind()?;
        Ok(Box::new(BufReader::with_capacity(IN_MEMORY, file).chain(&self.tail[..])))
    }

    /// A file that holds all of the bytes, to be read from its start.
    pub fn whole_file(&mut self) -> io::Result<File> {
        let mut file = match &mut self.file {
            Some(file) => {
                file.seek(io::SeekFrom::End(0))?;
                file.write_all(&std::mem::take(&mut self.tail))?;
                file.try_clone()?
            }
            None => {
                let mut file = File::from(memfd_create("kq-record", MemfdFlags::CLOEXEC)?);
                file.write_all(&self.tail)?;
                file
            }
        };
        file.rewind()?;
        Ok(file)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.tail.len() + bytes.len() <= IN_MEMORY {
            self.tail.extend_from_slice(bytes);
        } else {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            file.write_all(&self.tail)?;
            file.write_all(bytes)?;
            self.tail.clear();
        }
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn failed(cause: io::Error) -> Failure {
    Failure::new(no_temporary_file(cause))
}
