//! A folder of compiled kernels that many processes share without a lock.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, process};

use super::entry;

/// The folder's size limit. A module takes 10 to 200 KiB, so this holds thousands.
const SIZE_LIMIT: u64 = 256 << 20;

/// A partial file this old belongs to a process that was killed while it wrote.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

const ENTRY: &str = "kernel";
const PARTIAL: &str = "partial";

/// No failure here is an error: it only means that a kernel is compiled again.
pub(crate) struct DiskCache {
    folder: PathBuf,
    size_limit: u64,
}

impl DiskCache {
    /// The cache in `COMPUTE_CACHE_DIR` or the user's cache folder, if there is either.
    pub(crate) fn from_env() -> Option<Self> {
        let path = |name| {
            env::var_os(name)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        };
        let of_user = || {
            let set = path(if cfg!(windows) {
                "LOCALAPPDATA"
            } else {
                "XDG_CACHE_HOME"
            });
            let base = set.or_else(|| Some(env::home_dir()?.join(".cache")))?;
            Some(base.join("compute").join("kernels"))
        };
        Some(Self {
            folder: path("COMPUTE_CACHE_DIR").or_else(of_user)?,
            size_limit: SIZE_LIMIT,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn load(&self, key: u128) -> Option<Vec<u8>> {
        let file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        (&file).take(self.size_limit).read_to_end(&mut bytes).ok()?;
        // The time of the last use decides what is evicted.
        _ = file.set_modified(SystemTime::now());
        entry::decode(key, &bytes).map(<[u8]>::to_vec)
    }

    pub(crate) fn store(&self, key: u128, image: &[u8]) {
        if let Err(error) = self.write(key, image).and_then(|()| self.evict()) {
            tracing::warn!(folder = %self.folder.display(), %error, "the kernel cache is not writable");
        }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}.{ENTRY}"))
    }

    /// Writes beside the entry and renames, so that no reader sees half a file.
    fn write(&self, key: u128, image: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // Process ids alone repeat between containers that share a folder.
        let unique = RandomState::new().hash_one(process::id());
        let partial = self.path(key ^ u128::from(unique)).with_extension(PARTIAL);
        let written = File::create_new(&partial)?.write_all(&entry::encode(key, image));
        written
            .and_then(|()| fs::rename(&partial, self.path(key)))
            .inspect_err(|_| _ = fs::remove_file(&partial))
    }

    /// Removes abandoned files, and the least recently used entries that pass the size limit.
    fn evict(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            let path = file.path();
            let (Some(kind), Ok(metadata)) = (kind_of(&path), file.metadata()) else {
                continue;
            };
            let age = metadata.modified()?.elapsed().unwrap_or_default();
            match kind {
                ENTRY => entries.push((age, metadata.len(), path)),
                PARTIAL if age > ABANDONED_AFTER => _ = fs::remove_file(path),
                _ => {}
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries {
            total += size;
            if total > self.size_limit {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// The extension of a file that is named after a key. The folder may hold others, not ours.
fn kind_of(path: &Path) -> Option<&str> {
    let (key, kind) = path.file_name()?.to_str()?.split_once('.')?;
    (key.len() == 32 && key.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_of_three(folder: &Path) -> DiskCache {
        DiskCache {
            folder: folder.into(),
            size_limit: 3 * entry::encode(0, &[0; 100]).len() as u64,
        }
    }

    fn age(path: &Path, hours: u64) {
        let file = File::options()
            .append(true)
            .create(true)
            .open(path)
            .unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600))
            .unwrap();
    }

    #[test]
    fn the_least_recently_used_entry_is_evicted() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_of_three(folder.path());
        for key in 0..3 {
            cache.store(key, &[key as u8; 100]);
            age(&cache.path(key), 10 - key as u64);
        }
        assert_eq!(cache.load(0), Some(vec![0; 100]));
        cache.store(3, &[3; 100]);
        let kept = [0, 1, 2, 3].map(|key| cache.load(key).is_some());
        assert_eq!(kept, [true, false, true, true]);
    }

    #[test]
    fn only_our_abandoned_files_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_of_three(folder.path());
        let files = [
            (cache.path(1).with_extension(PARTIAL), 2, false),
            (cache.path(2).with_extension(PARTIAL), 0, true),
            (folder.path().join("thesis.partial"), 2, true),
            (folder.path().join("linux.kernel"), 2, true),
        ];
        for (path, hours, _) in &files {
            fs::write(path, [0; 1000]).unwrap();
            age(path, *hours);
        }
        cache.store(0, &[0; 100]);
        for (path, _, kept) in &files {
            assert_eq!(path.exists(), *kept, "{}", path.display());
        }
    }
}
