//! How what is said in two places adds up.

use std::collections::BTreeMap;

pub trait Merge {
    /// This where it says anything, and else the base. Lists add up.
    fn over(self, base: Self) -> Self;

    fn says_nothing(&self) -> bool;
}

impl<T> Merge for Option<T> {
    fn over(self, base: Self) -> Self {
        self.or(base)
    }

    fn says_nothing(&self) -> bool {
        self.is_none()
    }
}

impl<T> Merge for Vec<T> {
    fn over(self, mut base: Self) -> Self {
        base.extend(self);
        base
    }

    fn says_nothing(&self) -> bool {
        self.is_empty()
    }
}

impl<K: Ord, V> Merge for BTreeMap<K, V> {
    fn over(self, mut base: Self) -> Self {
        base.extend(self);
        base
    }

    fn says_nothing(&self) -> bool {
        self.is_empty()
    }
}

/// Declares a struct that merges field by field, so that no field can be forgotten.
macro_rules! mergeable {
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$($mark:tt)*])* pub $field:ident: $of:ident $(<$($inner:ty),*>)?,)* }) => {
        $(#[$about])*
        pub struct $name {
            $($(#[$($mark)*])* pub $field: $of $(<$($inner),*>)?,)*
        }

        impl $crate::settings::Merge for $name {
            fn over(self, base: Self) -> Self {
                Self { $($field: $crate::settings::Merge::over(self.$field, base.$field),)* }
            }

            fn says_nothing(&self) -> bool {
                $($crate::settings::Merge::says_nothing(&self.$field))&&*
            }
        }
    };
}
pub(crate) use mergeable;
