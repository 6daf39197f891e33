//! The `echo` example, with real clients.

use std::io::{Read, Write};
use std::net::Shutdown;

use testkit::Server;

#[test]
fn echo_serves_one_client_while_another_is_silent() {
    let server = Server::start(testkit::example("echo").arg("127.0.0.1:0"));
    let (_silent, mut client) = (server.connect(), server.connect());
    client.write_all(b"hello").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "hello");
}

#[test]
fn echo_names_a_bad_address() {
    let finished = testkit::run(testkit::example("echo").arg("7000"));
    assert!(!finished.status.success());
    assert!(finished.stderr.contains("has no port"), "{finished:?}");
}
