//! What the drop-in's sockets gain from the layer that they share with gosched's own.
#![cfg(target_os = "linux")]

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpSocket, UdpSocket};
use tokio::runtime::{Runtime, is_rt_shutdown_err};

fn run(test: impl Future<Output = ()> + Send + 'static) {
    testkit::deadline(|| Runtime::new().unwrap().block_on(test));
}

#[test]
fn a_connection_to_itself_is_refused() {
    run(async {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let own = socket.local_addr().unwrap();
        let error = socket.connect(own).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn a_pipe_that_has_lost_its_reader_is_closed_for_writing() {
    run(async {
        let (reader, writer) = io::pipe().unwrap();
        #[allow(deprecated)]
        let writer = AsyncFd::with_interest(writer, Interest::WRITABLE).unwrap();
        writer.writable().await.unwrap().clear_ready();
        drop(reader);
        for _ in 0..2 {
            let mut guard = writer.writable().await.unwrap();
            assert!(guard.ready().is_write_closed());
            guard.clear_ready();
        }
    });
}

#[test]
fn shutdown_is_known_by_its_cause_and_not_by_its_words() {
    testkit::deadline(|| {
        let (home, away) = (Runtime::new().unwrap(), Runtime::new().unwrap());
        let socket = home.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
        home.block_on(socket.writable()).unwrap();
        let alike = || Err::<(), _>(io::Error::other("my service has shut down"));
        let error = socket.try_io(Interest::WRITABLE, alike).unwrap_err();
        assert!(!is_rt_shutdown_err(&error));

        let handle = home.handle().clone();
        home.shutdown_timeout(Duration::MAX);
        assert!(is_rt_shutdown_err(
            &away.block_on(socket.readable()).unwrap_err()
        ));
        let refusal = handle.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap_err();
        assert!(is_rt_shutdown_err(&refusal));
    });
}
