//! Reading a URL, and showing one.

use std::fmt;
use std::io::{self, ErrorKind};

use hyper::Uri;

/// Where a URL leads.
#[derive(Debug, PartialEq)]
pub(super) struct Target<'a> {
    pub(super) host: &'a str,
    pub(super) port: u16,
    pub(super) is_secure: bool,
}

impl<'a> Target<'a> {
    pub(super) fn of(url: &'a Uri) -> io::Result<Self> {
        let (is_secure, usual_port) = match url.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(bad_url("it starts with neither http:// nor https://")),
        };
        let (authority, host) = (url.authority().zip(url.host()))
            .filter(|(_, host)| !host.is_empty())
            .ok_or_else(|| bad_url("it has no host"))?;
        // `Uri::port` takes a port that it cannot parse for none, which would reach another server.
        let port = match authority.as_str().rsplit_once(':') {
            Some((_, port)) if !port.is_empty() && !port.contains([']', '@']) => {
                (port.parse()).map_err(|_| bad_url(format_args!("{port:?} is not a port")))?
            }
            _ => usual_port,
        };
        Ok(Self {
            host: host.trim_matches(['[', ']']),
            port,
            is_secure,
        })
    }
}

pub(super) fn bad_url(reason: impl fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("bad URL: {reason}"))
}

/// A URL without its password or its query, which should stay out of logs.
pub(super) struct Public<'a>(pub(super) &'a Uri);

impl fmt::Display for Public<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scheme) = self.0.scheme() {
            write!(f, "{scheme}://")?;
        }
        let authority = self.0.authority().map_or("", |it| it.as_str());
        let host = authority.rsplit_once('@').map_or(authority, |it| it.1);
        write!(f, "{host}{}", self.0.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_leads_to_its_host_and_port() {
        for (url, host, port, is_secure) in [
            ("http://example.test/a:1", "example.test", 80, false),
            ("https://example.test:/", "example.test", 443, true),
            ("http://me:secret@example.test", "example.test", 80, false),
            ("http://[::1]/", "::1", 80, false),
            ("https://me:secret@[::1]:8443/", "::1", 8443, true),
        ] {
            let expected = Target {
                host,
                port,
                is_secure,
            };
            assert_eq!(Target::of(&Uri::from_static(url)).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_fault() {
        for (url, fault) in [
            ("ftp://example.test/", "neither http://"),
            ("http://:80/", "no host"),
            ("http://example.test:80800/", "\"80800\" is not a port"),
        ] {
            let error = Target::of(&Uri::from_static(url)).unwrap_err();
            assert!(error.to_string().contains(fault), "{error}");
        }
    }
}
