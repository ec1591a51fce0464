//! Declarations that several modules repeat.

/// Declares typed indices, each with the prefix under which it prints.
macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[allow(unreachable_pub, reason = "some are private to their module")]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

/// Declares typed indices that a builder hands out with its [tag](crate::build::Tag), which messages leave out.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name);

        impl $name {
            /// Puts a tag on an index, or takes it off a handle.
            #[inline]
            pub(crate) fn toggled(self, tag: $crate::build::Tag) -> $name {
                $name(self.0 ^ tag.0)
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0 & $crate::build::Tag::INDEX)
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    )*};
}

/// Declares a field-less enum that can be stored in a node's bits and has a name for each variant.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($variants:tt)* }) => {
        named_enum! { @unordered $(#[$doc])* #[derive(PartialOrd, Ord)] $name { $($variants)* } }
    };
    (@unordered $(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every variant, indexed by its discriminant.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// The name used in listings and messages.
            pub const fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

/// An array with a value for each operation, computed at compile time.
#[doc(hidden)]
#[macro_export]
macro_rules! op_table {
    (|$op:ident| $value:expr) => {{
        let $op = $crate::Op::ALL[0];
        let mut table = [$value; $crate::Op::ALL.len()];
        let mut index = 1;
        while index < table.len() {
            let $op = $crate::Op::ALL[index];
            table[index] = $value;
            index += 1;
        }
        table
    }};
}

/// A `match` whose first arm is compiled once for each variant that it lists, with the variant as a constant.
///
/// A hot loop names the common operations here and calls code that is always inlined. Whatever that code asks about
/// the operation is then decided at compile time, so the loop takes one unpredictable jump for each node, not several.
#[doc(hidden)]
#[macro_export]
macro_rules! specialize {
    (match $value:ident { $name:ident @ ($($variant:path)|+) => $common:expr, _ => $rare:expr $(,)? }) => {
        match $value {
            $($variant => {
                let $name = $variant;
                $common
            })+
            _ => $rare,
        }
    };
}
