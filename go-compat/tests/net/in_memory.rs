//! `net::pipe`.

use std::io::ErrorKind::{BrokenPipe, NotConnected, TimedOut};
use std::time::Duration;

use futures::future::join;
use gosched::io::{AsyncReadExt, AsyncWriteExt};
use gosched::net::pipe;
use gosched::{spawn, time};
use testkit::{deadline, now, on_each_runtime, waiting};

use crate::assert_fails;

#[test]
fn a_write_waits_for_a_reader_and_fills_only_its_room() {
    deadline(|| {
        let (left, right) = pipe();
        let write = waiting(left.write(b"hello"));
        let mut buffer = [0; 3];
        let read = waiting(right.read(&mut buffer));
        assert_eq!(write.finish().unwrap(), 3);
        assert_eq!(read.finish().unwrap(), 3);
        assert_eq!(&buffer, b"hel");
        waiting(left.write(b"lo"));
    });
}

#[test]
fn cancelled_calls_lose_and_invent_nothing() {
    deadline(|| {
        let (left, right) = pipe();
        let mut buffer = [0; 8];
        drop(waiting(right.read(&mut buffer)));
        drop(waiting(left.write(b"never")));

        let read = waiting(right.read(&mut buffer));
        assert_eq!(now(left.write(b"kept")).unwrap(), 4);
        drop((read, left));
        assert_eq!(now(right.read(&mut buffer[..1])).unwrap(), 1);
        assert_eq!(now(right.read(&mut buffer[1..])).unwrap(), 3);
        assert_eq!(&buffer[..4], b"kept");
        assert_eq!(now(right.read(&mut buffer)).unwrap(), 0);
    });
}

#[test]
fn closing_ends_the_calls_that_wait_at_both_ends() {
    deadline(|| {
        let (left, right) = pipe();
        let (mut here, mut there) = ([0], [0]);
        let reads = (
            waiting(left.read(&mut here)),
            waiting(right.read(&mut there)),
        );
        left.close();
        assert_fails(reads.0.finish(), NotConnected, "closed");
        assert_eq!(reads.1.finish().unwrap(), 0);

        let (left, right) = pipe();
        let writes = (waiting(left.write(b"x")), waiting(right.write(b"x")));
        left.close();
        assert_fails(writes.0.finish(), NotConnected, "closed");
        assert_fails(writes.1.finish(), BrokenPipe, "");
    });
}

#[test]
fn an_answer_can_follow_a_half_close() {
    on_each_runtime(|| async {
        let (mut client, mut server) = pipe();
        let request: Vec<u8> = (0..100_000_u32).map(|it| (it % 251) as u8).collect();
        let echo = spawn(async move {
            let mut request = Vec::new();
            server.read_to_end(&mut request).await?;
            server.write_all(&request).await
        });
        client.write_all(&request).await.unwrap();
        AsyncWriteExt::close(&mut client).await.unwrap();
        assert_fails(client.write(b"late").await, BrokenPipe, "");
        let mut answer = Vec::new();
        client.read_to_end(&mut answer).await.unwrap();
        echo.await.unwrap().unwrap();
        assert!(answer == request);
    });
}

#[gosched::test(virtual_time)]
async fn deadlines_follow_virtual_time() {
    const HOUR: Duration = Duration::from_secs(3600);
    let ((left, right), start) = (pipe(), time::now());
    left.set_read_deadline(Some(start + HOUR));
    right.set_write_deadline(Some(start + 2 * HOUR));
    assert_fails(left.read(&mut [0]).await, TimedOut, "read deadline");
    assert_eq!(time::since(start), HOUR);
    assert_fails(right.write(b"x").await, TimedOut, "write deadline");
    assert_eq!(time::since(start), 2 * HOUR);

    left.set_deadline(None);
    right.set_deadline(None);
    let (read, written) = join(left.read(&mut [0]), right.write(b"x")).await;
    assert_eq!((read.unwrap(), written.unwrap()), (1, 1));
}
