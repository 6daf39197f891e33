//! Connections that go bad in a listener's queue. This file stands in for the C library's `accept4`.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Mutex;

use gosched::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use libc::{c_int, sockaddr, socklen_t};
use socket2::{Domain, SockAddr, Socket, Type};
use testkit::on_procs;

use crate::{ANY_PORT, assert_fails};

#[derive(Clone, Copy)]
enum Mishap {
    Error(c_int),
    /// What macOS does with a connection that was reset.
    NoAddress,
}

/// What the next calls on each listener will meet.
static MISHAPS: Mutex<BTreeMap<RawFd, VecDeque<Mishap>>> = Mutex::new(BTreeMap::new());

fn arrange(listener: &impl AsRawFd, mishaps: impl IntoIterator<Item = Mishap>) {
    let mishaps = mishaps.into_iter().collect();
    MISHAPS
        .lock()
        .unwrap()
        .insert(listener.as_raw_fd(), mishaps);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    listener: c_int,
    address: *mut sockaddr,
    length: *mut socklen_t,
    flags: c_int,
) -> c_int {
    let mishap = (MISHAPS.lock().unwrap().get_mut(&listener)).and_then(VecDeque::pop_front);
    // SAFETY: the caller's pointers are valid for the real call, and `errno` is this thread's.
    unsafe {
        if let Some(Mishap::Error(code)) = mishap {
            *libc::__errno_location() = code;
            return -1;
        }
        let socket = libc::syscall(libc::SYS_accept4, listener, address, length, flags);
        if mishap.is_some() {
            (*length, (*address).sa_family) = (0, 0);
        }
        socket as c_int
    }
}

const DEAD_CONNECTIONS: [c_int; 6] = [
    libc::ECONNABORTED,
    libc::ECONNRESET,
    libc::ETIMEDOUT,
    libc::EPROTO,
    libc::EHOSTUNREACH,
    libc::ENETDOWN,
];

#[test]
fn accept_skips_connections_that_died_or_have_no_address() {
    on_procs(1, async {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let address = listener.local_addr().unwrap();
        let _nameless = TcpStream::connect(address).await.unwrap();
        let good = TcpStream::connect(address).await.unwrap();
        let errors = DEAD_CONNECTIONS.map(Mishap::Error);
        arrange(&listener, errors.into_iter().chain([Mishap::NoAddress]));
        assert_eq!(
            listener.accept().await.unwrap().1,
            good.local_addr().unwrap()
        );
    });
}

#[test]
fn an_error_that_persists_is_reported_and_is_not_taken_for_the_deadline() {
    on_procs(1, async {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        arrange(&listener, [Mishap::Error(libc::ETIMEDOUT); 500]);
        assert_fails(listener.accept().await, ErrorKind::TimedOut, "");
        let (_, peer) = listener.next_connection().await.unwrap();
        assert_eq!(peer, client.local_addr().unwrap());
    });
}

#[test]
fn a_unix_listener_outlasts_dead_connections_and_a_peer_with_the_longest_name() {
    on_procs(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("listener");
        let listener = UnixListener::bind(&path).unwrap();

        // No room is left for the zero byte that ends a path.
        let mut name = folder.path().join("").into_os_string().into_encoded_bytes();
        name.resize(108, b'x');
        let raw = libc::sockaddr_un {
            sun_family: libc::AF_UNIX as _,
            sun_path: std::array::from_fn(|index| name[index] as _),
        };
        let odd = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        // SAFETY: the address is valid, and has that size.
        let bound = unsafe {
            libc::bind(
                odd.as_raw_fd(),
                (&raw const raw).cast(),
                size_of_val(&raw) as _,
            )
        };
        assert_eq!(bound, 0);
        odd.connect(&SockAddr::unix(&path).unwrap()).unwrap();
        let _plain = UnixStream::connect(&path).await.unwrap();

        arrange(&listener, DEAD_CONNECTIONS.map(Mishap::Error));
        for _ in 0..2 {
            assert!(listener.accept().await.unwrap().1.is_unnamed());
        }
    });
}

#[test]
fn a_socket_that_is_not_listening_ends_the_loop() {
    on_procs(1, async {
        for kind in [Type::STREAM, Type::DGRAM] {
            let socket = Socket::new(Domain::IPV4, kind, None).unwrap();
            let listener = TcpListener::from_std(socket.into()).unwrap();
            assert!(listener.next_connection().await.is_none());
        }
    });
}
