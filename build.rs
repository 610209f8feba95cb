//! Links the Linux binary so that it starts fast.

use std::env::var;
use std::path::Path;

const HOT_FUNCTIONS: &str = "bench/hot-functions.txt";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs\ncargo::rerun-if-changed={HOT_FUNCTIONS}");
    println!("cargo::rerun-if-env-changed=TRUEUP_STATIC");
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
        let script = Path::new(&var("OUT_DIR").unwrap_or_default()).join("hot.ld");
        std::fs::write(&script, linker_script(&std::fs::read_to_string(HOT_FUNCTIONS)?))?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
        if has("TRUEUP_STATIC", "true") && has("CARGO_CFG_TARGET_ENV", "gnu") && var("HOST") == var("TARGET")
        {
            link_statically(&script.with_file_name("static"))?;
        }
    }
    Ok(())
}

/// A Rust function's name ends in a hash, which changes with the compiler and the dependencies. Where it has, the
/// second section still gathers the functions of that name, though with all their other instances.
fn linker_script(names: &str) -> String {
    let sections = |name: &str| match name.ends_with(".o") {
        true => format!("*libc.a:{name}(.text .text.*)\n"),
        false => format!("*(.text.{name} .text.unlikely.{name} .text.startup.{name})\n"),
    };
    let hot: String = names.lines().map(sections).collect();
    let warm: String = names
        .lines()
        .filter_map(|name| name.rsplit_once("17h"))
        .map(|(stem, _)| sections(&format!("{stem}17h*")))
        .collect();
    format!(
        "SECTIONS {{ .text.hot : {{\n*crt1.o(.text)\n{hot}}} .text.warm : {{\n{warm}}} }} INSERT BEFORE .text;\n"
    )
}

/// Loading shared libraries takes a sixth of a small render. Cargo can ask for `crt-static` only along with `--target`,
/// so the libraries that rustc names are made to lead to their archives, where this machine has those.
fn link_statically(folder: &Path) -> std::io::Result<()> {
    let is_there = |archive: &str| {
        let answer = std::process::Command::new("cc").arg(format!("-print-file-name={archive}")).output();
        answer.is_ok_and(|answer| answer.stdout.starts_with(b"/"))
    };
    if ["libc.a", "libm.a", "libgcc_eh.a"].into_iter().all(is_there) {
        std::fs::create_dir_all(folder)?;
        for library in ["c", "m", "gcc_s"] {
            std::fs::write(
                folder.join(format!("lib{library}.so")),
                "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)",
            )?;
        }
        println!("cargo::rustc-link-arg-bins=-static\ncargo::rustc-link-arg-bins=-L{}", folder.display());
    }
    Ok(())
}
