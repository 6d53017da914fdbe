//! Files that the tools write outside the store.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

/// Makes an open file's name durable. Whoever made it, a shell or a run that was killed, has not.
pub fn sync_name(file: &File) -> io::Result<()> {
    let folder = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
    match folder.and_then(|path| File::open(path.with_file_name(""))?.sync_all()) {
        // The folder is closed to us, is gone, or is of a kind that cannot be synced.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::NotFound | ErrorKind::InvalidInput
            ) =>
        {
            Ok(())
        }
        synced => synced,
    }
}
