fn main() {
    // Relocating a position-independent binary of this size takes a third of a small chart's render.
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        let is_static =
            std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
        if !is_static {
            println!("cargo::rustc-link-arg-bins=-no-pie");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
