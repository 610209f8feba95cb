//! A release with no rule applied, to show what Helm's own output would do.

use data_encoding::BASE64;

use super::{Facts, Placed};
use crate::error::Result;
use crate::manifest::{Object, Release, add};
use crate::pki;
use crate::rules::Stage;

pub fn as_printed(release: Release) -> Result<Vec<Placed>> {
    let identities: Vec<_> = release.objects.iter().map(|object| release.identity(object)).collect();
    let mut placed = Vec::new();
    for (index, (mut object, identity)) in release.objects.into_iter().zip(identities).enumerate() {
        make_bundles_real(&mut object)?;
        placed.push(Placed {
            object,
            identity,
            stage: Stage::Install,
            index: Some(index),
            moved: false,
            facts: Facts::default(),
        });
    }
    Ok(placed)
}

/// The API server checks a caBundle, so a stand-in gives way to a real certificate.
fn make_bundles_real(object: &mut Object) -> Result<()> {
    let mut pointers: Vec<&String> = object.generated.iter().map(|(pointer, _)| pointer).collect();
    pointers.retain(|pointer| pointer.ends_with("/caBundle"));
    if pointers.is_empty() {
        return Ok(());
    }
    let request = pki::CertificateRequest {
        common_name: "generated".to_owned(),
        days: 365,
        is_authority: true,
        ..pki::CertificateRequest::default()
    };
    let authority = pki::issue(&request, Some(&pki::new_key("ecdsa")?), None)?;
    let bundle = BASE64.encode(authority.certificate.as_bytes());
    let operations: Vec<_> = pointers.into_iter().map(|pointer| add(pointer, bundle.as_str())).collect();
    object.patch(&operations)
}
