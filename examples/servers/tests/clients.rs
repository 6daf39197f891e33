//! Each server, with real clients on loopback. Needs `curl` and `openssl`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::{fs, thread};

use testkit::{Server, deadline};

fn start(program: &str, arguments: &[&str]) -> Server {
    Server::start(Command::new(program).arg("127.0.0.1:0").args(arguments))
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let finished = testkit::run(command);
    assert!(finished.status.success(), "{command:?}: {finished:?}");
    finished.stdout
}

#[track_caller]
fn curl(arguments: &[&str]) -> String {
    output(
        Command::new("curl")
            .args(["-sS", "--noproxy", "*"])
            .args(arguments),
    )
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
fn http_speaks_both_versions_after_a_client_that_speaks_neither() {
    let server = start(env!("CARGO_BIN_EXE_http"), &[]);
    let mut confused = server.connect();
    confused.write_all(b"\x01\x02 what?\r\n\r\n").unwrap();
    assert!(line(&mut BufReader::new(confused)).contains("400"));

    let url = format!("http://{}/", server.address());
    assert_eq!(curl(&[&url]), "got 0 bytes over HTTP/1.1\n");
    let upload = "x".repeat(100_000);
    let answer = curl(&["--http2-prior-knowledge", "--data", &upload, &url]);
    assert_eq!(answer, "got 100000 bytes over HTTP/2.0\n");
}

#[cfg(unix)]
#[test]
fn http_finishes_the_request_in_progress_before_it_exits() {
    let mut server = start(env!("CARGO_BIN_EXE_http"), &[]);
    let (_idle, mut client) = (server.connect(), BufReader::new(server.connect()));
    let head = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\nExpect: 100-continue\r\n\r\n";
    client.get_mut().write_all(head.as_bytes()).unwrap();
    assert_eq!(line(&mut client), "HTTP/1.1 100 Continue");

    output(Command::new("sh").args(["-c", &format!("kill -TERM {}", server.id())]));
    assert_eq!(server.line(), "shutting down");
    client.get_mut().write_all(b"late").unwrap();
    assert!(rest(client).ends_with("got 4 bytes over HTTP/1.1\n"));
    assert!(server.wait().success());
}

#[test]
fn tls_greets_curl_after_a_failed_handshake() {
    let directory = format!("{}/tls-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    fs::create_dir_all(&directory).unwrap();
    let [certificate, key] = ["cert", "key"].map(|name| format!("{directory}/{name}.pem"));
    output(
        Command::new("openssl")
            .args("req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split(' '))
            .args(["-out", &certificate, "-keyout", &key]),
    );
    let server = start(env!("CARGO_BIN_EXE_tls"), &[&certificate, &key]);

    let mut plain = server.connect();
    plain.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    _ = plain.read_to_end(&mut Vec::new());

    let url = format!("https://localhost:{}/", server.address().port());
    assert_eq!(
        curl(&["-4", "--cacert", &certificate, &url]),
        "hello over TLS\n"
    );
    fs::remove_dir_all(directory).unwrap();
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
