//! How often an API server that fails is asked again.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::kubeconfigs::api;
use super::mock::{Mock, ok, status};
use crate::support::{Folder, assert_has};

fn failing_at_first(failures: usize) -> Mock {
    let count = AtomicUsize::new(0);
    Mock::plain(move |heard| match count.fetch_add(1, Ordering::SeqCst) < failures {
        true => status("503 Starting\r\nRetry-After: 0"),
        false => api(heard),
    })
}

#[test]
fn the_timeout_says_how_long_a_failing_server_is_tried() {
    let ask = |server: &Mock, flags: &str| {
        Folder::new().trueup(&format!("capabilities --kube-apiserver {} {flags}", server.url))
    };
    ask(&failing_at_first(20), "--timeout 10m").ok();
    for (flags, tries) in [("", 6..=6), ("--timeout 0", 1..=1), ("--timeout 1s", 1..=12)] {
        let server = failing_at_first(usize::MAX);
        assert_has(&ask(&server, flags).fails(2), "503");
        assert!(tries.contains(&server.take().len()), "{flags}");
    }
}

#[test]
fn an_aggregated_api_that_is_down_does_not_use_up_the_timeout() {
    let server = Mock::plain(|heard| match heard.path.as_str() {
        "/apis" => ok(r#"{"groups": [{"versions": [{"groupVersion": "metrics.k8s.io/v1beta1"}]}]}"#),
        "/apis/metrics.k8s.io/v1beta1" => status("503 Down\r\nRetry-After: 0"),
        _ => api(heard),
    });
    Folder::new().trueup(&format!("capabilities --kube-apiserver {} --timeout 10m", server.url)).ok();
    assert_eq!(server.take().iter().filter(|heard| heard.path.contains("metrics")).count(), 6);
}

#[test]
fn a_certificate_that_is_not_trusted_is_not_tried_again() {
    let server = Mock::secure(&super::mock::authority("stranger"), api);
    let said =
        Folder::new().trueup(&format!("capabilities --kube-apiserver {} --timeout 1h", server.url)).fails(2);
    assert_has(&said, "certificate");
}
