//! Reads and merges kubeconfig files as client-go does. No message quotes them, since they hold credentials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::encoding::decode_base64;
use crate::error::{Doing, Error, Result, suggest};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

#[derive(Default)]
pub struct Kubeconfig {
    current_context: Option<String>,
    contexts: BTreeMap<String, Entry>,
    clusters: BTreeMap<String, Entry>,
    users: BTreeMap<String, Entry>,
}

/// A context, a cluster or a user.
#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    pub fields: Json,
    pub file: PathBuf,
}

/// What a context names. Each part is empty where there is no such thing.
#[derive(Default)]
pub struct Context {
    pub cluster: Entry,
    pub user: Entry,
    pub namespace: Option<String>,
}

impl Kubeconfig {
    /// The file that the user named, or else those in `KUBECONFIG` that exist, or else `~/.kube/config`.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let files: Vec<PathBuf> = match (named, std::env::var_os("KUBECONFIG")) {
            (Some(file), _) => vec![file.to_owned()],
            (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
            (None, _) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        let mut merged = Self::default();
        for file in files {
            match std::fs::read(&file) {
                Err(error) if named.is_none() && error.kind() == std::io::ErrorKind::NotFound => {}
                read => {
                    let bytes = read.doing(format_args!("cannot read the kubeconfig {}", file.display()))?;
                    merged.add(&parse(&bytes, &file)?, &file);
                }
            }
        }
        Ok(merged)
    }

    /// The first file that has a name wins.
    fn add(&mut self, config: &Json, file: &Path) {
        self.current_context = self.current_context.take().or(given(&config["current-context"]));
        let lists =
            [("context", &mut self.contexts), ("cluster", &mut self.clusters), ("user", &mut self.users)];
        for (kind, known) in lists {
            for item in config[format!("{kind}s")].items() {
                let name = item["name"].scalar();
                known.entry(name.clone()).or_insert(Entry {
                    name,
                    fields: item[kind].clone(),
                    file: file.into(),
                });
            }
        }
    }

    /// The context of this name, or else the current one.
    pub fn context(&self, wanted: Option<&str>) -> Result<Context> {
        let Some(name) = wanted.or(self.current_context.as_deref()) else { return Ok(Context::default()) };
        let Some(context) = self.contexts.get(name) else {
            let hint = suggest(name, self.contexts.keys().map(String::as_str));
            return Err(Error::new(format!("the kubeconfig has no context {name}{hint}")));
        };
        let named = |kind: &str, known: &BTreeMap<String, Entry>| {
            known.get(&context.fields[kind].scalar()).cloned().unwrap_or_default()
        };
        Ok(Context {
            cluster: named("cluster", &self.clusters),
            user: named("user", &self.users),
            namespace: context.text("namespace"),
        })
    }
}

pub fn parse(bytes: &[u8], file: &Path) -> Result<Json> {
    let invalid = |line| {
        Error::new("the kubeconfig is not valid")
            .at(file.display(), line)
            .note("kubectl config view tells why")
    };
    let text = text::decode(bytes, &file.to_string_lossy())?;
    let config = yaml::read_first(&text).map_err(|error| invalid(error.line))?.into_json();
    if config.is_object() || config.is_null() { Ok(config) } else { Err(invalid(1)) }
}

/// Go makes no difference between a field that is empty and one that is absent.
pub fn given(field: &Json) -> Option<String> {
    Some(field.scalar()).filter(|text| !text.is_empty())
}

impl Entry {
    pub fn text(&self, key: &str) -> Option<String> {
        given(&self.fields[key])
    }

    /// A path starts at the folder of the file that it stands in.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    /// What `KEY-data` holds, or else the file that `KEY` names.
    pub fn content(&self, key: &str) -> Result<Option<Vec<u8>>> {
        if let Some(encoded) = self.text(&format!("{key}-data")) {
            let content = decode_base64(encoded.as_bytes());
            return Ok(Some(content.ok_or_else(|| format!("the kubeconfig's {key}-data is not base64"))?));
        }
        let Some(file) = self.text(key).map(|path| self.resolve(&path)) else { return Ok(None) };
        std::fs::read(&file)
            .map(Some)
            .doing(format_args!("cannot read the kubeconfig's {key} {}", file.display()))
    }
}
