//! Where releases publish their image. `deploy/image` is the one place that says so.

const NAME: &str = include_str!("../deploy/image");
/// The registry that the file names until there is a publisher.
const PLACEHOLDER: &str = "registry.example.com/";

/// The image of this very version, if one is published.
pub fn image() -> Option<String> {
    (!NAME.starts_with(PLACEHOLDER)).then(|| format!("{}:{}", NAME.trim(), env!("CARGO_PKG_VERSION")))
}
