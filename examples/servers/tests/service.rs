//! The mirror, between `curl` and an upstream server that the test plays. Needs `openssl` too.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use tempfile::TempDir;
use testkit::{Server, deadline, wait_until};

struct Mirror {
    server: Server,
    upstream: TcpListener,
    directory: TempDir,
}

impl Mirror {
    fn start(tls: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_service"));
        command.arg("127.0.0.1:0").arg(directory.path());
        command.arg(format!("http://{}", upstream.local_addr().unwrap()));
        command.stderr(File::create(directory.path().join(".log")).unwrap());
        Self {
            server: Server::start(command.args(tls)),
            upstream,
            directory,
        }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    /// Waits for the mirror to ask for `path`.
    fn download_of(&self, path: &str) -> TcpStream {
        let (stream, _) = self.upstream.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert_eq!(head[0], format!("GET {path} HTTP/1.1"));
        stream
    }
}

fn answer(mut download: TcpStream, contents: &str) {
    write!(download, "HTTP/1.0 200 OK\r\n\r\n{contents}").unwrap();
}

#[track_caller]
fn output(program: &str, arguments: &[&str]) -> String {
    let finished = testkit::run(Command::new(program).args(arguments));
    assert!(finished.status.success(), "{program}: {finished:?}");
    finished.stdout
}

/// The body, and then the status.
fn curl(arguments: &[&str]) -> String {
    let options = ["-sS", "--noproxy", "*", "--write-out", "[%{http_code}]"];
    output("curl", &[&options, arguments].concat())
}

#[test]
fn a_file_is_downloaded_once_and_has_a_checksum() {
    deadline(|| {
        let mirror = Mirror::start(&[]);
        let (file, checksum) = (mirror.url("/files/a"), mirror.url("/checksums/a"));
        assert_eq!(curl(&[&checksum]), "no copy of a\n[404]");
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(curl(&[&file]), "hello[200]"));
            answer(mirror.download_of("/a"), "hello");
        });
        assert_eq!(curl(&["--http2-prior-knowledge", &file]), "hello[200]");
        assert_eq!(curl(&[&checksum]), "3287646509\n[200]");
        assert!(curl(&[&mirror.url("/files/..%2Fa")]).ends_with("[400]"));
    });
}

#[test]
fn a_subprocess_that_hangs_is_given_up_on() {
    let mirror = Mirror::start(&[]);
    let pipe = mirror.directory.path().join("pipe");
    output("mkfifo", &[pipe.to_str().unwrap()]);
    assert!(curl(&[&mirror.url("/checksums/pipe")]).ends_with("[504]"));
}

#[test]
fn a_flood_is_turned_away() {
    let mirror = Mirror::start(&[]);
    wait_until(|| curl(&[&mirror.url("/[1-500]")]).contains("[429]"));
}

#[test]
fn background_work_keeps_its_span_and_ends_before_the_exit() {
    deadline(|| {
        let mut mirror = Mirror::start(&[]);
        let mut idle = mirror.server.connect();
        assert_eq!(curl(&["-X", "POST", &mirror.url("/files/a")]), "[202]");
        let download = mirror.download_of("/a");
        output("sh", &["-c", &format!("kill -TERM {}", mirror.server.id())]);
        assert_eq!(std::io::copy(&mut idle, &mut std::io::sink()).unwrap(), 0);

        answer(download, "late");
        assert!(mirror.server.wait().success());
        assert_eq!(mirror.read("a"), "late");
        let log = mirror.read(".log");
        let line = log.lines().find(|line| line.contains("refreshed"));
        assert!(line.is_some_and(|it| it.contains("/files/a")), "{log}");
    });
}

#[test]
fn a_certificate_and_a_key_turn_on_tls() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| format!("{}/{name}.pem", directory.path().display());
    let [certificate, key] = ["certificate", "key"].map(path);
    let options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1".split(' ');
    let files = ["-out", &certificate, "-keyout", &key];
    output("openssl", &Vec::from_iter(options.chain(files)));

    let mirror = Mirror::start(&[&certificate, &key]);
    fs::write(mirror.directory.path().join("a"), "hello").unwrap();
    let url = format!("https://{}/files/a", mirror.server.address());
    assert_eq!(curl(&["--cacert", &certificate, &url]), "hello[200]");
}
