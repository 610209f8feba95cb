//! Links the Linux binary so that it starts fast.

use std::env::var;
use std::path::Path;

const HOT_FUNCTIONS: &str = "bench/hot-functions.txt";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs\ncargo::rerun-if-changed={HOT_FUNCTIONS}");
    let has = |name: &str, part: &str| var(name).is_ok_and(|value| value.contains(part));
    if !has("CARGO_CFG_TARGET_OS", "linux") {
        return Ok(());
    }
    // Relocating a position-independent binary of this size takes a third of a small chart's render.
    if has("CARGO_CFG_TARGET_ENV", "gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    // The functions that a render runs go side by side, so that it maps few pages. Not every linker reads a script.
    let has_own_linker = var("RUSTC_LINKER").is_ok()
        || ["fuse-ld", "ld-path", "linker"].iter().any(|flag| has("CARGO_ENCODED_RUSTFLAGS", flag));
    if has("PROFILE", "release") && !has_own_linker {
        let sections: String = std::fs::read_to_string(HOT_FUNCTIONS)?
            .lines()
            .map(|name| format!("*(.text.{name} .text.unlikely.{name})\n"))
            .collect();
        let script = Path::new(&var("OUT_DIR").unwrap_or_default()).join("hot.ld");
        std::fs::write(
            &script,
            format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
        )?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}
