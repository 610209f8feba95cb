//! `images`.

use regex_lite::Regex;

use super::Work;
use crate::error::Result;
use crate::kustomize::field_spec::{FieldSpec, Missing};
use crate::kustomize::given::Fields;
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::scalar::Scalar;
use crate::kustomize::select::{Pattern, after_name, compile};
use crate::limits;

pub struct Image {
    name: String,
    /// The name is a regular expression, if it is more than a name.
    pattern: Option<Regex>,
    new_name: String,
    new_tag: String,
    tag_suffix: String,
    digest: String,
}

impl Image {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let name = fields.text("name")?;
        let whole = || format!("^{name}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$");
        let pattern = (!Pattern::is_name(&name)).then(|| compile(&name, &whole())).transpose();
        Ok(Self {
            pattern: pattern.map_err(|why| fields.spot().error(why))?,
            new_name: fields.text("newName")?,
            new_tag: fields.text("newTag")?,
            tag_suffix: fields.text("tagSuffix")?,
            digest: fields.text("digest")?,
            name,
        })
    }

    fn is_for(&self, image: &str) -> bool {
        if let Some(pattern) = &self.pattern {
            return pattern.is_match(image);
        }
        let is_word =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.{}-".contains(&byte));
        after_name(&self.name, image).is_some_and(|rest| {
            let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
            (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_word)) && is_word(digest)
        })
    }

    fn replaced(&self, image: &str) -> String {
        // A colon before the first slash is that of a port.
        let start = image.find('/').unwrap_or(0);
        let (name, version) =
            image.split_at(image[start..].find([':', '@']).map_or(image.len(), |at| start + at));
        let (tag, digest) = version.split_once('@').unwrap_or((version, ""));
        let tag = tag.strip_prefix(':').unwrap_or(tag);
        let (tag, digest) = if !self.new_tag.is_empty() || !self.digest.is_empty() {
            (self.new_tag.clone(), self.digest.as_str())
        } else if !self.tag_suffix.is_empty() {
            (format!("{tag}{}", self.tag_suffix), "")
        } else {
            (tag.to_owned(), digest)
        };
        let marked =
            |mark: char, text: &str| if text.is_empty() { String::new() } else { format!("{mark}{text}") };
        let name = if self.new_name.is_empty() { name } else { &self.new_name };
        format!("{name}{}{}", marked(':', &tag), marked('@', digest))
    }
}

/// Visits the image of each item of any list named `containers` or `initContainers`.
fn in_containers(
    node: &mut Node,
    visit: &mut impl FnMut(&mut Node) -> Result<(), String>,
) -> Result<(), String> {
    match node {
        Node::Scalar(_) => {}
        Node::List(items) => items.iter_mut().try_for_each(|item| in_containers(item, visit))?,
        Node::Map(entries) => {
            limits::spend(entries.len() / 4)?;
            for entry in entries.iter_mut() {
                in_containers(&mut entry.value, visit)?;
                let Node::List(items) = &mut entry.value else { continue };
                if entry.key != "containers" && entry.key != "initContainers" {
                    continue;
                }
                if items.iter().any(|item| item.shape() != Shape::Map && !item.is_null()) {
                    return Err(format!("is looked for in `{}`, which must be a list of maps", entry.key));
                }
                items.iter_mut().filter_map(|item| item.get_mut("image")).try_for_each(&mut *visit)?;
            }
        }
    }
    Ok(())
}

impl Work<'_, '_> {
    /// A container that a field spec also names is changed twice, which doubles a `tagSuffix`.
    pub fn set_image(&mut self, image: &Image, specs: &[FieldSpec]) -> Result<()> {
        for resource in
            self.resources.iter_mut().filter(|resource| resource.id.kind != "CustomResourceDefinition")
        {
            let mut is_changed = false;
            let mut set = |field: &mut Node| match field.scalar() {
                None => Err(field.is_not(Shape::Scalar)),
                Some(old) if image.is_for(&old.text) => {
                    is_changed = true;
                    field.assign(Scalar::open(image.replaced(&old.text)).tainted(old.taint))
                }
                Some(_) => Ok(()),
            };
            in_containers(&mut resource.node, &mut set)
                .map_err(|why| resource.error("", format_args!("an image {why}")))?;
            specs.iter().try_for_each(|spec| spec.apply(resource, Missing::Skipped, &mut set))?;
            if is_changed {
                resource.settle(&self.build.schemas);
            }
        }
        Ok(())
    }
}
