//! The `helm` block of an Application's source.

use std::path::PathBuf;

use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::fleet::substitute;
use crate::manifest::Fields;
use crate::settings::{Draft, Merge, Overrides};
use crate::source::{Helm, Layer, SetFlag};

pub struct HelmSource<'a> {
    /// Where a file is, by the path that the Application gives. `None` is within a chart that is not on this machine.
    pub locate: &'a dyn Fn(&str) -> Result<Option<PathBuf>>,
    /// Argo CD's build environment.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl HelmSource<'_> {
    pub fn options(&self, block: &Json) -> Result<Draft> {
        let text = |key: &str| Some(block[key].scalar()).filter(|text| !text.is_empty());
        let switch = |key: &str| (!block[key].is_null()).then(|| block[key].scalar() == "true");
        let overrides = Overrides {
            name: text("releaseName"),
            namespace: text("namespace"),
            kube_version: text("kubeVersion"),
            api_versions: block["apiVersions"].items().iter().map(Fields::scalar).collect(),
            helm_version: text("version")
                .and_then(|version| Helm::try_from(version.trim_start_matches('v').parse::<u8>().ok()?).ok()),
            skip_crds: switch("skipCrds"),
            skip_tests: switch("skipTests"),
            skip_schema_validation: switch("skipSchemaValidation"),
            pass_credentials: switch("passCredentials"),
            ..Overrides::default()
        };
        let (mut layers, is_optional) = (Vec::new(), switch("ignoreMissingValueFiles") == Some(true));
        for name in block["valueFiles"].items() {
            layers.extend(self.value_file(name.text(), is_optional)?);
        }
        // Argo CD takes `valuesObject` in place of `values`.
        layers.extend(
            ["valuesObject", "values"]
                .into_iter()
                .find_map(|key| Some(Layer::Text { name: key.to_owned(), yaml: text(key)? })),
        );
        let set = |flag, name: &Json, value: &str| Layer::Set {
            flag,
            assignments: format!("{}={}", name.text(), escape_commas(value)),
            folder: PathBuf::new(),
        };
        let mut own = serde_json::Map::new();
        for flag in [SetFlag::Typed, SetFlag::Text] {
            for parameter in block["parameters"]
                .items()
                .iter()
                .filter(|parameter| (parameter["forceString"] == true) == (flag == SetFlag::Text))
            {
                let value = substitute::as_argocd(&parameter["value"].scalar(), self.variable)?;
                match parameter["name"].text().strip_prefix("trueup.") {
                    Some(name) => drop(own.insert(name.to_owned(), value.into())),
                    None => layers.push(set(flag, &parameter["name"], &value)),
                }
            }
        }
        for parameter in block["fileParameters"].items() {
            let file = self
                .file(parameter["path"].text())?
                .ok_or("a file parameter is within a remote chart, which trueup does not read")?;
            layers.push(set(SetFlag::File, &parameter["name"], &file.to_string_lossy()));
        }
        Ok(Draft { overrides: super::own_options(own)?.over(overrides), layers, ..Draft::default() })
    }

    /// A leading `$name/` refers to another source, and is no variable.
    fn file(&self, given: &str) -> Result<Option<PathBuf>> {
        let is_reference =
            given.starts_with('$') && !given.starts_with("$ARGOCD_") && !given.starts_with("${");
        let (head, rest) = given.split_at(given.find('/').filter(|_| is_reference).unwrap_or(0));
        let path = format!("{head}{}", substitute::as_argocd(rest, self.variable)?);
        if crate::fetch::is_url(&path) { Ok(Some(path.into())) } else { (self.locate)(&path) }
    }

    fn value_file(&self, name: &str, is_optional: bool) -> Result<Option<Layer>> {
        if name.contains('*') {
            return Err(Error::new(format!("trueup expands no glob in valueFiles: {name}")));
        }
        Ok(match self.file(name)? {
            Some(path)
                if is_optional
                    && !crate::fetch::is_url(name)
                    && !(path.exists() && crate::fetch::confine::check_path(&path).is_ok()) =>
            {
                None
            }
            Some(path) => Some(Layer::File(path)),
            None => Some(Layer::InChart { name: substitute::as_argocd(name, self.variable)?, is_optional }),
        })
    }
}

/// A value stays one value, unless it is written as a list.
fn escape_commas(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        value.to_owned()
    } else {
        value.replace("\\,", ",").replace(',', "\\,")
    }
}
