//! A chat server. One goroutine owns the room, and the others talk to it over a channel.
//!
//! ```text
//! cargo run -p gosched-servers --bin chat -- 127.0.0.1:7001
//! nc 127.0.0.1 7001
//! ```

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use gosched::chan::{Receiver, Sender};
use gosched::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use gosched::net::{TcpListener, TcpStream};
use gosched::{chan, go, time};

const LONGEST_LINE: u64 = 4096;
/// A member who takes no line for this long is put out, so that the room can go on.
const PATIENCE: Duration = Duration::from_secs(5);

enum Event {
    Joined(SocketAddr, Sender<Arc<str>>),
    Said(SocketAddr, String),
    Left(SocketAddr),
}

#[gosched::main]
async fn main() -> io::Result<()> {
    let address = env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:7001")).await?;
    println!("listening on {}", listener.local_addr()?);

    let (room, events) = chan(0);
    go(run_room(events));
    while let Some((stream, peer)) = listener.next_connection().await {
        go(attend(Arc::new(stream), peer, room.clone()));
    }
    Ok(())
}

async fn run_room(events: Receiver<Event>) {
    let mut members = HashMap::new();
    while let Some(event) = events.recv().await {
        let line: Arc<str> = match event {
            Event::Joined(peer, outbox) => {
                members.insert(peer, outbox);
                format!("{peer} has joined\n").into()
            }
            Event::Said(peer, words) => format!("{peer}: {words}\n").into(),
            Event::Left(peer) => {
                members.remove(&peer);
                format!("{peer} has left\n").into()
            }
        };
        for outbox in members.values() {
            // It fails if that member is on the way out.
            outbox.send(line.clone()).await.ok();
        }
    }
}

async fn attend(stream: Arc<TcpStream>, peer: SocketAddr, room: Sender<Event>) {
    let (outbox, lines) = chan(64);
    go(deliver(lines, stream.clone()));
    room.send(Event::Joined(peer, outbox)).await.ok();

    let (mut reader, mut line) = (BufReader::new(&*stream), String::new());
    while let Ok(1..) = (&mut reader).take(LONGEST_LINE).read_line(&mut line).await {
        room.send(Event::Said(peer, line.trim_end().to_owned()))
            .await
            .ok();
        line.clear();
    }
    room.send(Event::Left(peer)).await.ok();
}

async fn deliver(lines: Receiver<Arc<str>>, stream: Arc<TcpStream>) {
    while let Some(line) = lines.recv().await {
        stream.set_write_deadline(Some(time::now() + PATIENCE));
        if stream.write_all(line.as_bytes()).await.is_err() {
            break;
        }
    }
    // This ends the read that `attend` is waiting in.
    stream.close();
}
