//! The runtime functions that generated code may call.

named_enum! {
    /// A function of the C library or the compiler's runtime that generated code may call. Its name is its symbol.
    Routine {
        /// Copies bytes that do not overlap.
        Memcpy "memcpy",
        /// Copies bytes that may overlap.
        Memmove "memmove",
        /// Fills bytes.
        Memset "memset",
    }
}
