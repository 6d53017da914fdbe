//! Looking up brokers' names in a program that has glibc linked into it.

/// Leaves only `/etc/hosts` and DNS, which glibc has built in since 2.34. For any other source that
/// `nsswitch.conf` names, it would load a shared library of the system's own glibc, and might crash.
pub fn use_built_in_resolvers() {
    #[cfg(target_env = "gnu")]
    if cfg!(target_feature = "crt-static") {
        use std::ffi::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: both are C strings that live for ever.
        ONCE.call_once(|| unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        });
    }
}
