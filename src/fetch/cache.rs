//! Archives by their SHA-256. Each file appears whole or not at all, so any number of renders can share the folder.

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::encoding::hex;

pub struct Cache(PathBuf);

pub fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

impl Cache {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder.join("trueup"))
    }

    pub fn get(&self, wanted: &str) -> Option<Vec<u8>> {
        let is_digest = wanted.len() == 64 && wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_digest {
            return None;
        }
        let archive = fs::read(self.0.join(format!("{wanted}.tgz"))).ok()?;
        (digest(&archive) == wanted).then_some(archive)
    }

    /// The archive that a request last led to.
    pub fn recall(&self, request: &str) -> Option<Vec<u8>> {
        self.get(&fs::read_to_string(self.0.join(format!("{}.ref", digest(request.as_bytes())))).ok()?)
    }

    pub fn remember(&self, request: &str, archive: &[u8]) -> io::Result<()> {
        let content = digest(archive);
        if self.get(&content).is_none() {
            self.put(&format!("{content}.tgz"), archive)?;
        }
        self.put(&format!("{}.ref", digest(request.as_bytes())), content.as_bytes())
    }

    fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(content)?;
        Ok(file.persist(self.0.join(name)).map(drop)?)
    }
}
