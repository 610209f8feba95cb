//! A full disk, a closed pipe and a kill leave the old state whole.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::process::Stdio;

use crate::parts::config_map;
use crate::support::{Folder, TRUEUP, assert_has, run};

const WRITERS: [(&str, &str); 2] =
    [("render app --output-dir out", "out"), ("snapshot app", "snapshots/app")];

fn chart() -> Folder {
    let object = config_map("n{{ . }}", "a: {{ repeat (int $.Values.size) \"a\" }}");
    Folder::chart(&format!("{{{{ range 200 }}}}\n{object}{{{{ end }}}}"))
}

fn contents(folder: &Folder, below: &str) -> BTreeMap<String, String> {
    folder
        .files(below)
        .into_iter()
        .map(|file| (file.clone(), folder.read(&format!("{below}/{file}"))))
        .collect()
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let folder = chart();
    for command in ["render app --set size=9000", "lint app --set size=0 --format json", "explain"] {
        let full =
            run(folder.command("sh").args(["-c", &format!("\"$0\" {command} > /dev/full"), TRUEUP]), "");
        assert_has(&full.fails(2), "cannot write the output");
    }
    let mut child = folder
        .command(TRUEUP)
        .args(["render", "app", "--set", "size=9000"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_folder_stays_as_it_was_when_a_write_fails() {
    for (command, out) in WRITERS {
        let folder = chart();
        folder.trueup(&format!("{command} --set size=1")).ok();
        let before = contents(&folder, out);
        let script = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {command} --set size=20000");
        assert_has(&run(folder.command("sh").args(["-c", &script, TRUEUP]), "").fails(2), "cannot write");
        assert_eq!(contents(&folder, out), before);
    }
}

#[test]
fn a_kill_leaves_the_old_folder_or_the_new() {
    for (command, out) in WRITERS {
        let folder = chart();
        let states = [2, 1].map(|size| {
            (folder.trueup(&format!("{command} --set size={size}")).ok(), contents(&folder, out)).1
        });
        let staging = folder
            .path()
            .join(out)
            .with_file_name(format!(".{}.trueup-new", out.rsplit('/').next().unwrap()));
        for written in [0, 1, 50, 150, 200] {
            let mut child = folder
                .command(TRUEUP)
                .args(format!("{command} --set size=2").split(' '))
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            while child.try_wait().unwrap().is_none()
                && staging.read_dir().map_or(true, |files| files.count() < written)
            {}
            child.kill().and_then(|()| child.wait()).unwrap();
            assert!(states.contains(&contents(&folder, out)), "{command}, after {written} files");
            folder.trueup(&format!("{command} --set size=1")).ok();
            assert_eq!(contents(&folder, out), states[1]);
        }
    }
}
