//! Defaults, emptiness and types.

use super::{Function, moves, reads};
use crate::gotemplate::{Value, Walk};

pub const TABLE: &[Function] = &[
    moves("default", "aa*", |_, a| Ok(a.0.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())),
    moves("empty", "a", |_, a| Ok((!a[0].is_true()).into())),
    moves("coalesce", "a*", |_, a| Ok(a.0.iter().find(|value| value.is_true()).cloned().unwrap_or_default())),
    moves("all", "a*", |_, a| Ok(a.0.iter().all(Value::is_true).into())),
    moves("any", "a*", |_, a| Ok(a.0.iter().any(Value::is_true).into())),
    moves("ternary", "aab", |_, a| Ok(a[usize::from(!a[2].is_true())].clone())),
    moves("typeOf", "a", |_, a| Ok(a[0].type_name().into())),
    moves("typeIs", "sa", |_, a| Ok((a.str(0) == a[1].type_name().as_bytes()).into())),
    moves("typeIsLike", "sa", |_, a| {
        let name = a[1].type_name();
        Ok([name, name.trim_start_matches('*')].contains(&&*a.text(0)).into())
    }),
    moves("kindOf", "a", |_, a| Ok(a[0].kind().into())),
    moves("kindIs", "sa", |_, a| Ok((a.str(0) == a[1].kind().as_bytes()).into())),
    reads("deepEqual", "aa", |_, a| a[0].deep_equal(&a[1], &mut Walk::default()).map(Value::Bool)),
    moves("deepCopy", "a", |_, a| {
        if a[0].is_nil() {
            return Err("deepCopy of nil".to_owned());
        }
        a[0].deep_copy(&mut Walk::default())
    }),
];
