//! The text of a task's records, which a command reads from a file.
//!
//! A pipe would not do: if this process were killed, the input would end early and look complete. A
//! worker has to have a pipe, which the guardian keeps open for that reason.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Seek, Write};

use kq_core::cli::{Contents, Spill};
use rustix::fs::{MemfdFlags, memfd_create};

use super::spill::MEMORY_LIMIT;

/// The bytes stay in memory while they are few.
pub struct CommandInput(Spill);

impl Default for CommandInput {
    fn default() -> Self {
        Self(Spill::new(MEMORY_LIMIT))
    }
}

impl CommandInput {
    pub fn len(&self) -> u64 {
        self.0.size()
    }

    /// Reads the bytes from their start. Readers of a file share its position, so only the newest works.
    pub fn reader(&mut self) -> io::Result<Box<dyn BufRead>> {
        Ok(match self.0.contents()? {
            Contents::Memory(bytes) => Box::new(Cursor::new(bytes.to_vec())),
            Contents::File(file) => {
                Box::new(BufReader::with_capacity(MEMORY_LIMIT, file.try_clone()?))
            }
        })
    }

    /// A file that holds all of the bytes, to be read from its start.
    pub fn whole_file(&mut self) -> io::Result<File> {
        match self.0.contents()? {
            Contents::Memory(bytes) => {
                let mut file = File::from(memfd_create("kq-record", MemfdFlags::CLOEXEC)?);
                file.write_all(bytes)?;
                file.rewind()?;
                Ok(file)
            }
            Contents::File(file) => file.try_clone(),
        }
    }
}

impl Write for CommandInput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.push(&[bytes])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
