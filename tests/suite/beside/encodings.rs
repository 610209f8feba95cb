//! UTF-16, which Windows PowerShell's `>` writes.

use super::kubeconfigs::{api, kubeconfig};
use super::mock::Mock;
use crate::support::{Folder, run};

fn wide(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
}

beside! { fn a_chart_may_be_utf_16_wherever_helm_reads_that(program) {
    // A file, its text, and whether Helm 3 and Helm 4 read it as little-endian.
    let files = [
        ("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n", [true, true]),
        ("app/requirements.yaml", "dependencies: []\n", [true, true]),
        ("app/.helmignore", "unused\n", [true, true]),
        ("app/values.yaml", "a: é𝄞\n", [true, false]),
        ("given.yaml", "b: two\n", [true, false]),
        ("app/values.schema.json", "{}\n", [false, false]),
        ("app/templates/a.yaml", "kind: A\nvalue: {{ .Values.a }} {{ .Values.b }}\n", [false, false]),
    ];
    for (path, text, is_read) in files {
        let folder = files.iter().fold(Folder::new(), |folder, (path, text, _)| folder.with(path, text));
        let check = |helm: &str, is_read: bool| {
            let done = run(&mut program.template_of(helm, &folder, "app -f given.yaml"), "");
            assert_eq!(done.stdout.contains("value: é𝄞 two"), is_read, "{helm} {path}: {}", done.stderr);
        };
        folder.write(path, wide(text, u16::to_le_bytes));
        check("helm3", is_read[0]);
        check("helm", is_read[1]);
        folder.write(path, wide(text, u16::to_be_bytes));
        check("helm", is_read[0]);
    }
}}

beside! { fn a_kubeconfig_may_be_utf_16(program) {
    let server = Mock::plain(api);
    let text = kubeconfig(&serde_json::json!({"server": server.url}), &serde_json::json!({}));
    program.ask_cluster(&Folder::new().with("kubeconfig", wide(&text, u16::to_le_bytes)), "").ok();
    server.last();
}}
