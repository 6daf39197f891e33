//! The chat server and the proxy, with real clients on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use testkit::{Server, deadline};

fn start(program: &str, arguments: &[&str]) -> Server {
    Server::start(Command::new(program).arg("127.0.0.1:0").args(arguments))
}

fn line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line.trim_end().to_owned()
}

fn rest(mut reader: impl Read) -> String {
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn chat_tells_everyone_who_comes_speaks_and_goes() {
    let server = start(env!("CARGO_BIN_EXE_chat"), &[]);
    let join = || {
        let mut member = BufReader::new(server.connect());
        let name = member.get_ref().local_addr().unwrap();
        assert_eq!(line(&mut member), format!("{name} has joined"));
        (member, name)
    };
    let ((mut first, _), (mut second, name)) = (join(), join());
    for byte in b"hello\n" {
        second.get_mut().write_all(&[*byte]).unwrap();
    }
    assert_eq!(line(&mut second), format!("{name}: hello"));
    drop(second);
    for news in [" has joined", ": hello", " has left"] {
        assert_eq!(line(&mut first), format!("{name}{news}"));
    }
}

#[test]
fn proxy_passes_on_data_and_half_closes_and_outlives_its_target() {
    deadline(|| {
        let target = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = target.local_addr().unwrap().to_string();
        let proxy = start(env!("CARGO_BIN_EXE_proxy"), &[&address]);
        let shout = |mut stream: TcpStream| {
            let answer = rest(&stream).to_uppercase();
            stream.write_all(answer.as_bytes()).unwrap();
        };
        let target = thread::spawn(move || {
            drop(target.accept().unwrap());
            shout(target.accept().unwrap().0);
        });
        assert_eq!(rest(proxy.connect()), "");

        let (mut client, words) = (proxy.connect(), "quiet ".repeat(200_000));
        client.write_all(words.as_bytes()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert!(rest(client) == words.to_uppercase());
        target.join().unwrap();
    });
}
