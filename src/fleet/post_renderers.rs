//! A HelmRelease's `postRenderers` and `commonMetadata`, as the kustomizations that helm-controller builds for them.

use serde_json::{Value as Json, json};

use crate::engine::OUR_PATCH;
use crate::kustomize::Inline;
use crate::manifest::{Fields, Object, Patch, Section, Unmatched};

/// The patches that `trueup flux patches` wrote are left out, so that the rules find what they are for.
pub fn post_renderers(spec: &Json, release: &Object) -> Vec<Patch> {
    let is_users = |given: &&Json| !given["patch"].text().starts_with(OUR_PATCH);
    let mut overlays = Vec::new();
    for (index, renderer) in spec["postRenderers"].items().iter().enumerate() {
        let patches = Vec::from_iter(renderer["kustomize"]["patches"].items().iter().filter(is_users));
        let images = renderer["kustomize"]["images"].items();
        if !patches.is_empty() || !images.is_empty() {
            overlays.push((
                json!({ "patches": patches, "images": images }),
                format!("/spec/postRenderers/{index}"),
            ));
        }
    }
    if let Some(common) = spec.get("commonMetadata") {
        // `commonAnnotations` would reach the pod templates too.
        let annotations = json!({
            "apiVersion": "builtin",
            "kind": "AnnotationsTransformer",
            "metadata": { "name": "common" },
            "annotations": common["annotations"],
            "fieldSpecs": [{ "path": "metadata/annotations", "create": true }],
        });
        let body =
            json!({ "labels": [{ "pairs": common["labels"] }], "transformers": [annotations.to_string()] });
        overlays.push((body, "/spec/commonMetadata".to_owned()));
    }
    let mut skips = vec![Section::Definitions];
    if spec["postRenderStrategy"] == "nohooks" {
        skips.push(Section::Hooks);
    }
    let patch = |(body, pointer): (Json, String)| Patch {
        overlay: Inline { body, file: release.origin.path.to_string(), line: release.line(&pointer) },
        unmatched: Unmatched::Reported,
        skips: skips.clone(),
    };
    overlays.into_iter().map(patch).collect()
}
