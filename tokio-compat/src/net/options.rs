//! Socket options, forwarded to socket2.

/// Each row is `"OPTION": type, getter = socket2's getter, setter = socket2's setter;`.
macro_rules! options {
    ($($(#[$attr:meta])* $option:literal: $type:ty, $get:ident = $read:ident, $set:ident = $write:ident;)*) => {$(
        #[doc = concat!("Reads `", $option, "`.")]
        $(#[$attr])*
        pub fn $get(&self) -> io::Result<$type> {
            self.socket().$read()
        }

        #[doc = concat!("Sets `", $option, "`.")]
        $(#[$attr])*
        pub fn $set(&self, value: $type) -> io::Result<()> {
            self.socket().$write(value)
        }
    )*};
}

macro_rules! linger_options {
    () => {
        /// Reads `SO_LINGER`.
        pub fn linger(&self) -> io::Result<Option<std::time::Duration>> {
            self.socket().linger()
        }

        /// Sets `SO_LINGER`.
        #[deprecated = "dropping a socket that lingers blocks the thread"]
        pub fn set_linger(&self, time: Option<std::time::Duration>) -> io::Result<()> {
            self.socket().set_linger(time)
        }

        /// Makes closing the socket reset the connection and discard unsent data.
        pub fn set_zero_linger(&self) -> io::Result<()> {
            self.socket().set_linger(Some(std::time::Duration::ZERO))
        }
    };
}

macro_rules! routing_options {
    () => {
        options! {
            "IP_TOS": u32, tos_v4 = tos_v4, set_tos_v4 = set_tos_v4;
            #[deprecated = "renamed to `tos_v4` and `set_tos_v4`"]
            "IP_TOS": u32, tos = tos_v4, set_tos = set_tos_v4;
            "IPV6_TCLASS": u32, tclass_v6 = tclass_v6, set_tclass_v6 = set_tclass_v6;
        }

        /// Reads `SO_BINDTODEVICE`.
        #[cfg(target_os = "linux")]
        pub fn device(&self) -> io::Result<Option<Vec<u8>>> {
            self.socket().device()
        }

        /// Sets `SO_BINDTODEVICE`.
        #[cfg(target_os = "linux")]
        pub fn bind_device(&self, interface: Option<&[u8]>) -> io::Result<()> {
            self.socket().bind_device(interface)
        }
    };
}
