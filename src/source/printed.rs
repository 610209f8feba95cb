//! A release as Helm prints it.

use crate::manifest::Section;

pub struct Printed {
    pub manifests: Vec<PrintedManifest>,
}

pub struct PrintedManifest {
    /// The template that it is from: `chart/templates/a.yaml`.
    pub file: String,
    pub section: Section,
    /// With its separator and its `# Source` line.
    pub text: String,
}

impl Printed {
    pub fn stream(&self) -> String {
        let texts = |of_hooks: bool| {
            let chosen = self
                .manifests
                .iter()
                .filter(move |manifest| (manifest.section == Section::Hooks) == of_hooks);
            chosen.map(|manifest| manifest.text.as_str())
        };
        let mut stream: String = texts(false).collect();
        stream.replace_range(stream.trim_end().len().., "\n");
        stream.extend(texts(true));
        stream
    }
}
